// simpleperf's branch lists, in three generations: a bare message, a sequence of those behind a
// header, and AndroidNativeBranchProfile. They hold unresolved paths or branch stacks. A path there
// does not say where it led, so indirect branches have unknown targets.
#pragma once

#include "branchlist/blist_file.h"

namespace etmprof {

bool IsSimpleperfList(Bytes start);

BranchList ParseSimpleperfList(Bytes file, const SectionFilter& wanted);

}  // namespace etmprof
