#pragma once

#include <cstdint>

namespace etmprof {

inline constexpr int kOldestGcc = 12;

// Each GCC reads only one version of the file.
constexpr uint32_t GcovVersionFor(int gcc) { return gcc >= 16 ? 3 : 2; }

}  // namespace etmprof
