#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace etmprof {

// Text from an input (a path, a symbol) with its control characters escaped, so that it can neither
// start a line of its own in a profile nor drive a terminal.
inline std::string Printable(std::string_view text) {
  std::string out;
  for (const unsigned char c : text) {
    if (c < 0x20 || c == 0x7f) {
      out += fmt::format("\\x{:02x}", c);
    } else {
      out += static_cast<char>(c);
    }
  }
  return out;
}

}  // namespace etmprof
