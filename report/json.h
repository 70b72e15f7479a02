#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace etmprof {

using Json = nlohmann::ordered_json;

// Names come from binaries and devices, and need not be UTF-8.
inline std::string JsonText(const Json& json, int indent = 2) {
  constexpr bool kEscapesAllButAscii = true;  // A terminal obeys some other characters.
  return json.dump(indent, ' ', kEscapesAllButAscii, Json::error_handler_t::replace) + "\n";
}

}  // namespace etmprof
