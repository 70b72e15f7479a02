// The .blist file. docs/branch-list-format.md describes it in full.
#pragma once

#include <string>

#include "branchlist/branch_list.h"
#include "io/bytes.h"

namespace etmprof {

// Whether a file that starts with these bytes is a .blist file, or the start of one.
bool IsBlist(Bytes start);

// What a file has besides its counts: store/stored_list.h reads and writes it.
struct BlistMemory {
  Bytes bytes;
  bool has_counts = false;  // Then a reader must not pass over it. When read: it may have.
};

// The same counts always give the same bytes.
std::string SerializeBlist(const BranchList& list, BlistMemory memory = {});

// As much of it as these first bytes of a file have. Empty if it has none.
BlistMemory MemoryOfBlist(Bytes start);

// Checks the whole file, but inflates only the sections that are wanted.
BranchList ParseBlist(Bytes file, const SectionFilter& wanted);

}  // namespace etmprof
