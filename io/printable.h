#pragma once

#include <string>
#include <string_view>

namespace etmprof {

// Text from an input (a path, a symbol) with its control characters escaped, so that it can neither
// start a line of its own in a profile nor drive a terminal.
std::string Printable(std::string_view text);

}  // namespace etmprof
