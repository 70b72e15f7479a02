#pragma once

#include <string_view>

namespace etmprof {

// What recorders call the kernel, and what its build calls it.
inline constexpr std::string_view kKernelPath = "[kernel.kallsyms]";
inline constexpr const char* kKernelFile = "vmlinux";

}  // namespace etmprof
