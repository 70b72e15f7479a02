// simpleperf's branch lists, in three generations: a bare message, a sequence of those behind a
// header, and AndroidNativeBranchProfile. They hold unresolved paths or branch stacks. A path there
// does not say where it led, so indirect branches have unknown targets.
#pragma once

#include "branchlist/branch_list.h"
#include "io/bytes.h"

namespace etmprof {

inline constexpr std::string_view kSimpleperfListMagic = "simpleperf:EtmBranchList";
// The anchors of a module whose offsets are from its .text, as simpleperf's are.
inline const Anchors kFromModuleText = {{".text", 0}};

bool IsSimpleperfList(Bytes start);

BranchList ParseSimpleperfList(Bytes file, const SectionFilter& wanted);

}  // namespace etmprof
