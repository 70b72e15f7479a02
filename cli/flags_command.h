#pragma once

#include <optional>
#include <string>

namespace etmprof {

// `compiler` is a program, or a command such as $CC may hold.
void RunFlags(const std::string& compiler, const std::optional<std::string>& profile);

}  // namespace etmprof
