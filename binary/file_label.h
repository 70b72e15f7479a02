#pragma once

#include <filesystem>
#include <string>

namespace etmprof {

// What stands on a stack for code that has no name: [libc.so], or [vdso] as it was recorded.
inline std::string FileLabel(std::string_view recorded_path) {
  if (recorded_path.starts_with('[') && recorded_path.ends_with(']'))
    return std::string(recorded_path);
  return recorded_path.empty()
             ? "[anonymous]"
             : "[" + std::filesystem::path(recorded_path).filename().native() + "]";
}

}  // namespace etmprof
