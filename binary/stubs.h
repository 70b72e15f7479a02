#pragma once

#include <map>

#include "binary/symbols.h"

namespace etmprof {

// Code that the linker puts between a call and its callee: the PLT, and thunks for long branches.
class Stubs {
 public:
  // `symbols` must outlive this object.
  Stubs(const ElfFile& code, const Symbols& symbols);

  bool IsInPlt(ElfAddress address) const;
  bool Contains(ElfAddress address) const;
  // The function that the PLT entry which starts here is for. Empty for any other address.
  std::string_view ImportAt(ElfAddress address) const;

  // The function of another binary that a kernel module's branch is for. Empty for any other.
  std::string_view ImportCalledAt(ElfAddress branch) const;

 private:
  const Symbols& symbols_;
  std::vector<std::pair<ElfAddress, uint64_t>> tables_;  // Start and size.
  std::map<ElfAddress, std::string_view> imports_, imported_calls_;
};

}  // namespace etmprof
