#pragma once

#include <functional>

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// The ELF address that a kernel section's offsets are measured from, unless the file is stripped.
std::optional<ElfAddress> KernelBase(const SectionLabel& label, const Binary& binary);

// Takes an address of a section to the file's offset, if it is in the file's code.
using Placement = std::function<std::optional<uint64_t>(uint64_t)>;
// As the section's label has it. Null if the binary, or for a module the recording, does not say.
Placement StatedPlacement(const Section& section, const Binary& binary);
Placement ModulePlacement(const ElfFile& module, const Anchors& anchors);

void MoveToFileOffsets(Section& section, const Placement& placement);
// Moves the section from any other kind of address to the binary's file offsets. False if the
// binary does not say how.
bool ConvertToFileOffsets(Section& section, const Binary& binary);

}  // namespace etmprof
