// simpleperf's branch lists, in three generations: a bare message, a sequence of those behind a
// header, and AndroidNativeBranchProfile. They hold unresolved paths or branch stacks. A path there
// does not say where it led, so indirect branches have unknown targets.
#pragma once

#include "branchlist/blist_file.h"

namespace etmprof {

inline constexpr std::string_view kSimpleperfListMagic = "simpleperf:EtmBranchList";
// The anchors of a module whose offsets are from its .text, as simpleperf's are.
inline constexpr std::string_view kFromModuleText = "0 .text\n";

bool IsSimpleperfList(Bytes start);

BranchList ParseSimpleperfList(Bytes file, const SectionFilter& wanted);

// An entry of the table of files in simpleperf's recordings.
struct SimpleperfFile {
  std::string path;
  uint32_t type = 0;
  uint64_t address = 0;
  uint64_t memory_offset = 0;  // For a module: where `address` in its .text is, from its base.
};
// Empty if the message is damaged.
SimpleperfFile ParseSimpleperfFile(Bytes message);

}  // namespace etmprof
