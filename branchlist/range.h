#pragma once

#include <compare>
#include <cstdint>

namespace etmprof {

// Instructions that ran one after another. `last` is the address of the last one.
struct Range {
  uint64_t first;
  uint64_t last;

  auto operator<=>(const Range&) const = default;
};

// A taken branch. Each end is an address or one of the two constants.
struct Branch {
  static constexpr uint64_t kOutside = UINT64_MAX;
  static constexpr uint64_t kUnknown = UINT64_MAX - 1;
  static bool IsAddress(uint64_t end) { return end < kUnknown; }

  uint64_t from;
  uint64_t to;

  auto operator<=>(const Branch&) const = default;
};

// One execution of a branch, as Arm SPE samples it. One that is not taken leads to the next
// instruction.
struct SampledBranch {
  uint64_t from;
  uint64_t to;
  bool is_taken = true;
  bool is_mispredicted = false;

  auto operator<=>(const SampledBranch&) const = default;
};

// How much a range stands for, each time that it runs. For AArch64 this is its instructions.
inline uint64_t SizeOf(const Range& range) { return (range.last - range.first) / 4 + 1; }

}  // namespace etmprof
