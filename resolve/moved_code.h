#pragma once

#include "binary/elf_file.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// A list that was made without the binary has the offsets of the copy that ran, in which patchelf
// may have moved the code by whole pages. If just one such distance fits, this takes it back.
void UndoMoveOfCode(Section& section, const ElfFile& file);

}  // namespace etmprof
