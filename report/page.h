// One HTML file that holds a report or a comparison, and all that it needs to show it.
#pragma once

#include "report/comparison.h"
#include "report/extras.h"
#include "report/stack_totals.h"

namespace etmprof {

// A report's one profile, or one side of a comparison.
struct PageProfile {
  std::vector<std::string> inputs;  // As the user named them.
  std::set<std::string> warnings;   // Those from reading them.
  const BranchList& list;
  const Overview& overview;
};

// It holds the code of the functions that the overview annotates, and of the hottest:
// `most_functions`, or else as many as fit.
std::string ReportPage(const PageProfile& profile, const std::optional<StackTotals>& stacks,
                       const Extras& extras, std::optional<size_t> most_functions,
                       Annotator& annotator);

// It holds the code of the functions that moved most: `most_functions`, or else as many as fit.
std::string DiffPage(const std::array<PageProfile, 2>& sides, const Comparison& comparison,
                     std::optional<size_t> most_functions, Annotator& annotator);

}  // namespace etmprof
