#pragma once

#include "profile/format.h"

namespace etmprof {

struct Selection {
  std::vector<Subject> subjects;  // By path.
  // Each names a binary that the format cannot be written for, the cause and the next step.
  std::vector<std::string> refusals;
  std::vector<std::string> warnings;
};

// Prepares each binary that ran for the format. The list must outlive the result.
Selection SelectSubjects(const BranchList& list, const Format& format, BinaryFinder& finder);

inline constexpr std::string_view kNeededWhileDecoding =
    "was not at hand when its trace was decoded, and that kind of trace cannot wait. Decode the "
    "recording again with --symdir";

// Why the finder has no code for the section, and the next step.
std::string ExplainMissing(const SectionLabel& label, BinaryFinder& finder);

}  // namespace etmprof
