// A kernel module is a relocatable file: it has no segments, each of its sections starts at 0, and
// its branches between sections, and to the kernel, are placeholders. Linking it in memory makes it
// a binary like any other.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "binary/elf_file.h"

namespace etmprof {

// Gives the text sections addresses, one after another from 0x1000 in the order of their headers,
// and applies the relocations of their branches. A branch to another binary is made to lead outside
// the code. The addresses also serve as file offsets, since those change when a module is stripped.
SharedBytes LinkModule(Bytes file);

// What a pointer in a table leads to.
struct Reference {
  // At most one is set. Then `value` is measured from it, and otherwise is an address in the file.
  std::string_view import;
  uint64_t section = 0;  // The number of a module's section that has no address, as data has none.
  uint64_t value = 0;

  auto operator<=>(const Reference&) const = default;
};

// These take a linked module. The names live as long as it does.

// The pointers in one of its sections, by their position there.
std::map<uint64_t, Reference> ReferencesIn(const ElfFile& module, std::string_view name);
// Its branches to other binaries, each with the function's name. Any other file has none.
std::map<ElfAddress, std::string_view> ImportedCalls(const ElfFile& module);
// The ADRPs that are at the end of a page however the section is aligned.
std::vector<ElfAddress> VeneerSites(const ElfFile& module);
// The value of a key in its .modinfo, such as "depends".
std::string_view ModuleInfo(const ElfFile& module, std::string_view key);

struct TextSection {
  std::string_view name;
  ElfAddress address;
  uint64_t size = 0;
};
// Of those that stay in memory.
TextSection LargestText(const ElfFile& module);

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
