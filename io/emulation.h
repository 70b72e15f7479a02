#pragma once

#include <string_view>

namespace etmprof {

// What `record --qemu` gives as the CPU's description in its recordings.
inline constexpr std::string_view kEmulatedCpu = "QEMU, recorded by etmprof";

}  // namespace etmprof
