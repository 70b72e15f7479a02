#pragma once

#include "branchlist/branch_list.h"

namespace etmprof {

// Writes paths as simpleperf does: one bare message, which its every version reads, or with
// `compress` the form of `inject -z`. The sections have ELF addresses, offsets from _stext, or
// offsets from a module's .text. Where a path led has no place in the file.
std::string SerializeSimpleperfList(const BranchList& list, bool compress);

}  // namespace etmprof
