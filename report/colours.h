#pragma once

#include <fmt/core.h>

#include <string>

namespace etmprof {

// The terminal's own codes.
enum class Colour { kBold = 1, kDim = 2, kRed = 31, kGreen = 32, kYellow = 33, kCyan = 36 };

struct Colours {
  bool are_on = false;

  std::string Paint(Colour colour, std::string_view text) const {
    return are_on ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text)
                  : std::string(text);
  }
};

}  // namespace etmprof
