#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <map>
#include <optional>

#include "binary/finder.h"
#include "binary/stubs.h"
#include "binary/unwind_table.h"

namespace etmprof {

// What a shadow stack must know of one binary's functions, by file offset.
class FunctionMap {
 public:
  // What a branch to some place means.
  struct Target {
    bool is_entry = false;
    bool is_landing_pad = false;
    bool follows_setjmp = false;
    bool ends_goroutine = false;   // Its first function returns here, though nothing called it.
    std::optional<uint64_t> call;  // The one that it is the return address of.
  };

  explicit FunctionMap(const Binary& binary);

  const Target& TargetAt(uint64_t offset);
  bool IsReturn(uint64_t offset) const;  // Known only in AArch64 code.
  // Whether the AArch64 code before this branch loads another stack pointer, as a fibre's switch
  // does.
  bool FollowsStackSwitch(uint64_t offset);
  bool is_go() const { return symbols_.is_go(); }
  bool IsInStub(uint64_t offset) const { return stubs_.Contains(AddressOf(offset)); }
  // Of the function or stub that it is in, with its aliases. For a part or a copy of a function,
  // they are those of the original, if that has code too.
  std::span<const FunctionSymbol> SymbolsAt(uint64_t offset);
  // A function's part counts as that function.
  bool AreInOneFunction(uint64_t a, uint64_t b) const;
  // Whether its function is one that a thread begins in.
  bool IsOutermost(uint64_t offset) const;
  bool Catches(uint64_t call, uint64_t landing_pad) const;

 private:
  ElfAddress AddressOf(uint64_t offset) const {
    return file_.AddressOf({offset}).value_or(ElfAddress());
  }
  const FunctionSymbol* SymbolAt(ElfAddress address) const;
  std::optional<ElfAddress> FunctionAt(ElfAddress address) const;
  // Without the suffix that Go gives to functions in assembly.
  std::string_view NameAt(ElfAddress address) const;
  std::optional<uint32_t> OpcodeAt(ElfAddress address) const;
  void FindCall(uint64_t offset, Target& target) const;

  const ElfFile& file_;
  const Code code_;
  const Symbols symbols_;
  const Stubs stubs_;
  const UnwindTable unwinding_;
  absl::node_hash_map<uint64_t, Target> targets_;
  absl::flat_hash_map<uint64_t, bool> stack_switches_;
  std::multimap<std::string_view, const FunctionSymbol*> originals_;  // Filled on first use.
};

}  // namespace etmprof
