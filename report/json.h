#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace etmprof {

using Json = nlohmann::ordered_json;

Json Each(const auto& rows, const auto& to_json) {
  Json array = Json::array();
  for (const auto& row : rows) array.push_back(to_json(row));
  return array;
}

template <class Value>
Json OrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// JavaScript rounds a number as large as a kernel's address, so addresses come as text.
inline std::string Hex(uint64_t address) { return fmt::format("{:x}", address); }

// Names come from binaries and devices, and need not be UTF-8.
inline std::string JsonText(const Json& json, int indent = 2) {
  constexpr bool kEscapesAllButAscii = true;  // A terminal obeys some other characters.
  return json.dump(indent, ' ', kEscapesAllButAscii, Json::error_handler_t::replace) + "\n";
}

}  // namespace etmprof
