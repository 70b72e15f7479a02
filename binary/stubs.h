#pragma once

#include <deque>
#include <map>

#include "binary/symbols.h"

namespace etmprof {

// Code that is put between a call and its callee: the PLT, thunks for long branches, and the jump
// tables of control-flow integrity.
class Stubs {
 public:
  // `symbols` must outlive this object.
  Stubs(const ElfFile& code, const Symbols& symbols);
  Stubs(const Stubs&) = delete;

  // Those that have a name, by address. An entry of the PLT is NAME@plt.
  std::span<const FunctionSymbol> named() const { return named_; }

  bool IsInPlt(ElfAddress address) const;
  bool Contains(ElfAddress address) const;
  // lld puts a landing pad just before a function that lacks one. This gives that function.
  ElfAddress PastLandingPad(ElfAddress address) const;
  // The function that the PLT entry which starts here is for. Empty for any other address.
  std::string_view ImportAt(ElfAddress address) const;

  // The function of another binary that a kernel module's branch is for. Empty for any other.
  std::string_view ImportCalledAt(ElfAddress branch) const;

 private:
  void ReadPlt(const ElfFile& code);
  void ReadSymbols();
  void NameImports();
  bool LooksLikeThunk(ElfAddress address) const;

  const Symbols& symbols_;
  const Code a64_code_;
  std::vector<std::pair<ElfAddress, uint64_t>> tables_;  // Start and size.
  std::map<ElfAddress, std::string_view> imports_, imported_calls_;
  std::vector<FunctionSymbol> named_;
  std::deque<std::string> names_;
};

}  // namespace etmprof
