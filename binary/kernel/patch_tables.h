#pragma once

#include "binary/kernel/kernel_file.h"

namespace etmprof {

// Fills in `patches` from .altinstructions and __jump_table, whose layouts are the same from Linux
// 5.10 to 6.12. A table with any other layout is left out, and named in
// `problems`.
void ReadPatchTables(KernelFile& file);

}  // namespace etmprof
