// The address translation table that `llvm-bolt --enable-bat` leaves in the binary that it writes.
#pragma once

#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace etmprof {

// A function as BOLT wrote it, or a cold part that it split off.
struct BoltFragment {
  // Of a block's start or of a branch.
  struct Entry {
    ElfAddress address;
    uint64_t original_offset;  // In the function as it was.
    bool is_branch;
  };

  ElfAddress address;
  ElfAddress function;         // Its own address, unless it is a cold part.
  std::vector<Entry> entries;  // By address. A block that became empty has that of the next.
};

bool HasBoltTable(const ElfFile& file);
// Throws if it is damaged, or has the layout of a BOLT before 19.
std::vector<BoltFragment> ReadBoltTable(const ElfFile& file);

// Empty if the file has none.
std::string BuildIdBeforeBolt(const ElfFile& file);
// Whether its command line has BOLT inline calls or duplicate blocks. The table omits those copies.
bool HasCodeCopiedByBolt(const ElfFile& file);

}  // namespace etmprof
