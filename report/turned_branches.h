#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "report/comparison.h"

namespace etmprof {

// Matches the conditional branches of a comparison's sides, and finds those that changed direction.
class BranchMatcher {
 public:
  explicit BranchMatcher(Comparison& comparison) : comparison_(comparison) {}

  // Within one build a branch is known by its address, and otherwise by its line.
  void Add(ExaminedBinary& binary, bool by_address, int side);
  // Fills in the comparison's branches.
  void FindTurns();

 private:
  // How often a branch went each way.
  using Ways = std::map<std::string, uint64_t>;
  // Of the branches at one place.
  struct Outcomes {
    Ways sum;
    std::vector<Ways> each;
    Comparison::Site busiest;
  };

  Comparison& comparison_;
  Paired<std::pair<std::string, std::string>, Outcomes> branches_;  // By function and place.
};

}  // namespace etmprof
