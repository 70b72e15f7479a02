#pragma once

#include "binary/elf_file.h"

namespace etmprof {

// The file itself if none of its debug sections is compressed. Otherwise one that has them
// inflated, and is good for nothing but reading functions and lines. Throws if a section is
// damaged.
std::shared_ptr<const ElfFile> WithPlainDebugSections(std::shared_ptr<const ElfFile> file,
                                                      size_t threads = 1);

}  // namespace etmprof
