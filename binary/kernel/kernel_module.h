// A kernel module is a relocatable file: it has no segments, each of its sections starts at 0, and
// its branches between sections, and to the kernel, are placeholders. Linking it in memory makes it
// a binary like any other.
#pragma once

#include <map>

#include "binary/elf_file.h"

namespace etmprof {

// Gives the text sections addresses, one after another from 0x1000 in the order of their headers,
// and applies the relocations of their branches. A branch to another binary is made to lead outside
// the code. The addresses also serve as file offsets, since those change when a module is stripped.
SharedBytes LinkModule(Bytes file);

// Where the kernel put a linked module's text.
class ModuleLayout {
 public:
  // `anchors` gives the offsets from the module's base of some symbols or sections, by name.
  ModuleLayout(const ElfFile& module, const std::map<std::string, uint64_t, std::less<>>& anchors);

  // False if a section follows a PLT, whose size is set at load time, and has no anchor.
  bool is_complete() const { return is_complete_; }
  std::optional<ElfAddress> AddressAt(uint64_t offset) const;

 private:
  struct Placed {
    uint64_t offset;
    uint64_t size;
    ElfAddress address;
  };
  std::vector<Placed> sections_;  // Where two overlap, the first is right.
  bool is_complete_ = true;
};

}  // namespace etmprof
