#pragma once

#include <string>
#include <vector>

namespace etmprof {

// `command` is a compiler with its flags, as "$CC $CFLAGS" may hold.
void RunFlags(const std::string& command, const std::vector<std::string>& profiles);

// A shell ignores the status of $(etmprof flags ...). So on failure it prints this, which no
// compiler accepts.
inline constexpr const char* kFlagOfFailure = "--etmprof-flags-failed--see-its-error-above";

}  // namespace etmprof
