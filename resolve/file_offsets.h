#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// The ELF address that a kernel section's offsets are measured from, unless the file is stripped.
std::optional<ElfAddress> KernelBase(const SectionLabel& label, const Binary& binary);

// Moves the section from any other kind of address to the binary's file offsets. False if the
// binary does not say how.
bool ConvertToFileOffsets(Section& section, const Binary& binary);

}  // namespace etmprof
