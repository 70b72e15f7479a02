#pragma once

#include <optional>
#include <vector>

#include "binary/finder.h"
#include "binary/instruction.h"
#include "binary/stubs.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// A section's counts at the addresses that the linker gave its binary, with that binary's symbols.
class Execution {
 public:
  // Neighbouring instructions that each ran `count` times.
  struct Run {
    ElfAddress first;
    ElfAddress end;
    uint64_t count;
  };
  // A taken branch. An end that is outside the binary, or unknown, is absent.
  struct Jump {
    std::optional<ElfAddress> from;
    std::optional<ElfAddress> to;
    uint64_t count;
  };
  // Where a call really leads: an address in this binary, else a name from the PLT, else neither.
  struct Callee {
    std::optional<ElfAddress> address;
    std::string_view import;
  };

  // `section` has file offsets into the binary's code.
  Execution(const Section& section, const Binary& binary);
  // Some of the counts of `whole`, which must outlive it.
  Execution(const Execution& whole, const Section& part);
  Execution(const Execution&) = delete;

  const Binary& binary() const { return binary_; }
  const Symbols& symbols() const { return names_->symbols; }
  const Stubs& stubs() const { return names_->stubs; }
  // In order, with no overlap and no count of 0.
  std::span<const Run> runs() const { return runs_; }
  // By source, then target.
  std::span<const Jump> jumps() const { return jumps_; }

  // Those that overlap, or start in, the addresses from `first` up to `end`.
  std::span<const Run> RunsIn(ElfAddress first, ElfAddress end) const;
  std::span<const Jump> JumpsFrom(ElfAddress first, ElfAddress end) const;
  // The same for stretches that come in order, among `rest`, which it moves on.
  static std::span<const Run> RunsIn(ElfAddress first, ElfAddress end, std::span<const Run>& rest) {
    while (!rest.empty() && rest[0].end <= first) rest = rest.subspan(1);
    size_t count = 0;
    while (count < rest.size() && rest[count].first < end) ++count;
    return rest.first(count);
  }
  uint64_t CountAt(ElfAddress address) const;
  uint64_t BytesExecuted(ElfAddress first, ElfAddress end) const;
  uint64_t TakenAt(ElfAddress address) const;

  // Looks through the linker's stubs.
  Callee CalleeAt(ElfAddress target) const;
  // Where the first branch from there on led, within this binary.
  std::optional<ElfAddress> ExitOfStub(ElfAddress stub) const;

  Bytes CodeFrom(ElfAddress address) const { return code_.From(address.value); }
  // The four bytes at the address, or 0 where there is no code.
  uint32_t OpcodeAt(ElfAddress address) const;
  Instruction InstructionAt(ElfAddress address) const;
  uint64_t InstructionSize(ElfAddress address) const;
  // In AArch32 code, only if the trace shows it going both ways.
  bool IsConditionalBranch(ElfAddress address) const;

 private:
  struct Names {
    explicit Names(const Binary& binary)
        : symbols(binary.fullest()), stubs(*binary.code, symbols) {}
    const Symbols symbols;
    const Stubs stubs;
  };

  void AddRuns(const Counts<Range>& ranges);
  void AddJumps(const Counts<Branch>& branches);

  const Binary& binary_;
  const Code code_;
  const std::shared_ptr<const Names> names_;
  const Execution& whole_ = *this;  // It knows where the stubs led.
  std::vector<Run> runs_;
  std::vector<Jump> jumps_;
};

// The ranges and branches as they are stored, but at ELF addresses. An end that has none is 0.
Section AtElfAddresses(const Section& section, const ElfFile& code);

}  // namespace etmprof
