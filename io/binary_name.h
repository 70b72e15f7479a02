#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace etmprof {

// What recorders call the kernel, and what its build calls it.
inline constexpr std::string_view kKernelPath = "[kernel.kallsyms]";
inline constexpr const char* kKernelFile = "vmlinux";

// The recording says which it is. A path does not: any file may be named like a module.
enum class Role : uint8_t { kUser, kKernel, kModule };

// All that a recording says about which binary ran.
struct BinaryName {
  std::string path;
  std::string build_id;  // Empty if none was recorded.
  Role role = Role::kUser;

  auto operator<=>(const BinaryName&) const = default;
};

}  // namespace etmprof
