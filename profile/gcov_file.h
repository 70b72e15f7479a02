// The file of GCC's -fauto-profile, as gcc/auto-profile.cc reads it. docs/formats.md has its
// layout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/bytes.h"
#include "symbolize/counts/source_profile.h"

namespace etmprof {

inline constexpr int kOldestGcc = 12;

// Each GCC reads only one version of the file.
constexpr uint32_t GcovVersionFor(int gcc) { return gcc >= 16 ? 3 : 2; }

// Absent if the bytes are not such a file.
std::optional<uint32_t> GcovVersionOf(Bytes file);

// Discriminators must fit in 16 bits.
std::string SerializeGcov(const SourceProfile& profile, uint32_t version);

// A function's total is the sum of its counts, as GCC takes it.
SourceProfile ReadGcovProfile(Bytes file);

}  // namespace etmprof
