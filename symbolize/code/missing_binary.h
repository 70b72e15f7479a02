// What to tell the user about a binary that was not at hand. Each text follows its name.
#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// For a section that lost trace as `needs_binary`.
std::string_view ExplainNeededWhileDecoding(const SectionLabel& label);

// Why the finder has no code for the section, and the next step.
std::string ExplainMissing(const SectionLabel& label, BinaryFinder& finder);

}  // namespace etmprof
