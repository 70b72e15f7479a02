#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace etmprof {

static_assert(std::endian::native == std::endian::little, "every format here is little-endian");

using Bytes = std::span<const uint8_t>;

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Unchecked: for hot loops that have checked their bounds. Everything else uses ByteReader.
template <class T>
T LoadUnaligned(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// Appends the bytes of each value.
template <class... T>
void AppendValues(std::string& out, T... values) {
  (out.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

// Bytes that keep their storage alive: part of a mapped file, or of a buffer.
struct SharedBytes {
  Bytes view;
  std::shared_ptr<const void> storage;
  bool is_mapped = false;

  static SharedBytes Own(std::string buffer) {
    auto storage = std::make_shared<const std::string>(std::move(buffer));
    return {AsBytes(*storage), storage};
  }

  // `part` must lie inside `view`.
  SharedBytes Share(Bytes part) const { return {part, storage, is_mapped}; }
};

}  // namespace etmprof
