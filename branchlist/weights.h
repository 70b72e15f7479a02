// The ways to make some counts matter less than others.
#pragma once

#include <optional>

#include "branchlist/branch_list.h"

namespace etmprof {

// A positive factor, kept exact so that every machine gets the same counts.
struct Weight {
  uint64_t numerator = 1;
  uint64_t denominator = 1;

  // From a decimal number such as "3" or "0.9".
  static std::optional<Weight> Parse(std::string_view text);
  bool operator<(const Weight& other) const {
    return __uint128_t{numerator} * other.denominator < __uint128_t{other.numerator} * denominator;
  }
};

// A fraction is rounded up as often as it is large, by a sequence that the list itself seeds. So
// ageing a list again and again is fair to small counts, and in the end forgets old code.
void Scale(BranchList& list, Weight weight);

// Scales one input's lists together, to its share of the one size that every device gets. No count
// becomes 0.
void Normalize(std::span<BranchList* const> lists, size_t parts_of_device);

// Drops each binary's coldest rows, as far as the rest still make up this share of its execution,
// and counts them as lost.
void Trim(BranchList& list, Weight share);

}  // namespace etmprof
