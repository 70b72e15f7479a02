// BOLT moves whole blocks, and its table says where each came from. So a block of the original ran
// as often as its copies did, and its direct branches lead where its own code says. Only three
// things are read from the copy besides: which way its condition went, which BOLT may have turned
// round; where its indirect branches led; and how often each call came back. A block that was only
// a jump has no copy, and gets what flows into it.
#include "symbolize/code/before_bolt.h"

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <map>
#include <set>

#include "binary/bolt_table.h"
#include "io/error.h"

namespace etmprof {
namespace {

using enum Instruction::Kind;
using MaybeAddress = std::optional<ElfAddress>;

// B.cond has its sense in bit 0, CBZ and TBZ in bit 24, and CB<cc> in bit 21.
bool HaveOneSense(uint32_t branch, uint32_t other) {
  const int bit = branch >> 24 == 0x54 ? 0 : (branch & 0x7c000000) == 0x34000000 ? 24 : 21;
  return !((branch ^ other) >> bit & 1);
}

class Translator {
 public:
  Translator(const Execution& ran, const Binary& original)
      : ran_(ran), original_(Section(), original) {
    for (const auto& [symbols, namesakes] : {std::pair(&ran_.symbols(), &rewritten_names_),
                                             std::pair(&original_.symbols(), &original_names_)}) {
      for (const FunctionSymbol& symbol : symbols->functions())
        (*namesakes)[symbol.name].push_back(&symbol);
      for (auto& entry : *namesakes) std::ranges::sort(entry.second, {}, &FunctionSymbol::number);
    }
  }

  TranslatedCounts Run() {
    for (const BoltFragment& fragment : ReadBoltTable(*ran_.binary().code)) AddFragment(fragment);
    if (HasCodeCopiedByBolt(*ran_.binary().code) ||
        std::ranges::any_of(copies_, std::bind_front(&Translator::HasOtherBranches, this))) {
      throw Error(
          "was rewritten by BOLT, and {} has code that BOLT inlined or duplicated, which its table "
          "hides. Run llvm-bolt without those flags, or with -update-debug-sections",
          ran_.binary().code->path());
    }
    for (const Copy& copy : copies_) NoteReturnSites(copy);
    for (const Copy& copy : copies_) Walk(copy, ran_.CountAt(copy.first));
    KeepUnmovedCode();
    __uint128_t all = 0;
    for (const Execution::Run& run : ran_.runs())
      all += __uint128_t{run.count} * (run.end - run.first);
    return {std::move(counts_), static_cast<double>(untranslated_) / static_cast<double>(all)};
  }

 private:
  // Where one block of the original is now.
  struct Copy {
    ElfAddress original, first, end;
    std::map<ElfAddress, ElfAddress> branches;  // By their original addresses.
  };

  // Static functions may share a name, and then keep their order. BOLT may have folded several.
  std::map<ElfAddress, ElfAddress> OriginalsOf(ElfAddress function) {
    std::map<ElfAddress, ElfAddress> extents;
    for (const FunctionSymbol& symbol : ran_.symbols().At(function)) {
      const auto &now = rewritten_names_[symbol.name], &before = original_names_[symbol.name];
      if (now.size() != before.size()) continue;
      const auto place = std::ranges::lower_bound(now, symbol.number, {}, &FunctionSymbol::number);
      const FunctionSymbol& original = *before[place - now.begin()];
      extents[original.address] = original_.symbols().EndOf(original);
    }
    return extents;
  }

  void AddFragment(const BoltFragment& fragment) {
    const auto symbols = ran_.symbols().At(fragment.address);
    if (symbols.empty()) return;
    const ElfAddress end = ran_.symbols().EndOf(symbols[0]);
    const auto originals = OriginalsOf(fragment.function);
    if (originals.empty()) {
      for (const Execution::Run& run : ran_.RunsIn(fragment.address, end))
        untranslated_ += __uint128_t{run.count} *
                         (std::min(run.end, end) - std::max(run.first, fragment.address));
    }
    rewritten_extents_[fragment.address] = end;
    for (const auto& [start, original_end] : originals) {
      original_extents_[start] = original_end;
      block_starts_.insert(original_end);
      const size_t earlier = copies_.size();
      for (const auto& [address, offset, is_branch] : fragment.entries) {
        if (offset >= original_end - start) continue;
        if (is_branch) {
          if (copies_.size() > earlier) copies_.back().branches[start + offset] = address;
          continue;
        }
        if (copies_.size() > earlier) copies_.back().end = std::min(address, end);
        copies_.push_back({start + offset, std::min(address, end), end});
        block_starts_.insert(start + offset);
      }
      if (fragment.address == fragment.function) targets_.try_emplace(fragment.address, start);
      for (const Copy& copy : std::span(copies_).subspan(earlier)) {
        if (copy.first == copy.end) continue;
        copied_blocks_.insert(copy.original);
        targets_.try_emplace(copy.first, copy.original);
      }
    }
  }

  ElfAddress EndOfBlock(ElfAddress start) const { return *block_starts_.upper_bound(start); }

  // The table has no entry for a branch that starts its block, and BOLT makes new conditions.
  MaybeAddress CopyOfBranch(const Copy& copy, ElfAddress branch, bool is_first) const {
    if (original_.InstructionAt(branch).is_conditional) {
      for (ElfAddress at = copy.first; at < copy.end; at = at + 4) {
        if (ran_.InstructionAt(at).is_conditional) return at;
      }
      return std::nullopt;
    }
    if (const auto known = copy.branches.find(branch); known != copy.branches.end())
      return known->second;
    return is_first && copy.first < copy.end && ran_.InstructionAt(copy.first).kind >= kDirect
               ? MaybeAddress(copy.first)
               : std::nullopt;
  }

  // Calls `take(address, instruction, its copy)`.
  void ForEachBranch(const Copy& copy, const auto& take) const {
    bool is_first = true;
    for (ElfAddress at = copy.original, end = EndOfBlock(at); at < end; at = at + 4) {
      if (const Instruction instruction = original_.InstructionAt(at); instruction.kind >= kDirect)
        take(at, instruction, CopyOfBranch(copy, at, std::exchange(is_first, false)));
    }
  }

  // The flags may have come from a file, and then only the code shows what they did.
  bool HasOtherBranches(const Copy& copy) const {
    if (copy.first == copy.end || !ran_.CountAt(copy.first)) return false;
    int conditions = 0, calls = 0, imports = 0;
    ForEachBranch(copy, [&](ElfAddress, const Instruction& branch, MaybeAddress) {
      conditions += branch.is_conditional;
      calls += branch.is_call;
      imports += branch.is_call && original_.stubs().IsInPlt({branch.target});
    });
    for (ElfAddress at = copy.first; at < copy.end; at = at + 4) {
      const Instruction instruction = ran_.InstructionAt(at);
      conditions -= instruction.is_conditional;
      calls -= instruction.is_call;
      // Data may follow.
      if (instruction.kind >= kDirect && !instruction.is_call && !instruction.is_conditional) break;
    }
    return conditions < 0 || calls < 0 || calls > imports;
  }

  void NoteReturnSites(const Copy& copy) {
    if (copy.first == copy.end || !ran_.CountAt(copy.first)) return;
    ForEachBranch(copy, [&](ElfAddress at, const Instruction& branch, MaybeAddress twin) {
      if (branch.is_call && twin) return_sites_.try_emplace(*twin + 4, at + 4);
    });
  }

  void Walk(const Copy& copy, uint64_t count, int depth = 0) {
    if (!count || (copy.first == copy.end && depth == 0)) return;
    ElfAddress first = copy.original;
    ForEachBranch(copy, [&](ElfAddress at, const Instruction& branch, MaybeAddress twin) {
      if (!count) return;
      AddRange(std::exchange(first, at + 4), at, count);
      uint64_t taken = count;
      if (branch.is_conditional) {
        taken = twin ? std::min(count, ran_.TakenAt(*twin)) : 0;
        if (twin && !HaveOneSense(original_.OpcodeAt(at), ran_.OpcodeAt(*twin)))
          taken = count - taken;
      }
      AddJumps(at, twin, taken);
      if (branch.kind == kDirect && !branch.is_call) FlowInto({branch.target}, taken, depth);
      if (!branch.is_call) {
        count -= taken;
      } else if (twin) {
        const uint64_t returned = ran_.CountAt(*twin + 4);
        count = *twin + 4 < copy.end ? returned : std::min(count, returned);
      }
    });
    const ElfAddress end = EndOfBlock(copy.original);
    if (first < end) AddRange(first, {end.value - 4}, count);
    FlowInto(end, count, depth);
  }

  void FlowInto(ElfAddress block, uint64_t count, int depth) {
    constexpr int kLongestChain = 64;
    if (block_starts_.contains(block) && !copied_blocks_.contains(block) &&
        IsIn(original_extents_, block) && depth < kLongestChain)
      Walk({block}, count, depth + 1);
  }

  // BOLT drops the linker's thunks, so a branch to one goes where the copy went.
  void AddJumps(ElfAddress at, MaybeAddress twin, uint64_t taken) {
    const Instruction branch = original_.InstructionAt(at);
    const Stubs& stubs = original_.stubs();
    if (branch.kind == kDirect &&
        (!twin || stubs.IsInPlt({branch.target}) || !stubs.Contains({branch.target})))
      return AddJump(at, {{branch.target}}, taken);
    if (!twin) return;
    for (const Execution::Jump& jump : ran_.JumpsFrom(*twin, *twin + 1))
      AddJump(at, TargetBefore(jump), jump.count);
  }

  MaybeAddress TargetBefore(const Execution::Jump& jump) const {
    MaybeAddress to = jump.to;
    const bool may_return =
        to && (jump.from ? IsA64Return(ran_.OpcodeAt(*jump.from)) : ran_.symbols().At(*to).empty());
    if (may_return && return_sites_.contains(*to)) return return_sites_.at(*to);
    constexpr int kMostStubs = 8;
    for (int hops = 0; to && hops < kMostStubs; ++hops, to = ran_.ExitOfStub(*to)) {
      if (targets_.contains(*to)) return targets_.at(*to);
      // A function's old entry is patched to lead to the new one.
      if (IsUnmoved(*to) || original_extents_.contains(*to)) return to;
    }
    return std::nullopt;
  }

  static bool IsIn(const std::map<ElfAddress, ElfAddress>& extents, ElfAddress address) {
    const auto after = extents.upper_bound(address);
    return after != extents.begin() && address < std::prev(after)->second;
  }

  bool IsUnmoved(ElfAddress address) const {
    return !original_.CodeFrom(address).empty() && !IsIn(original_extents_, address) &&
           !IsIn(rewritten_extents_, address);
  }

  // The PLT, and the functions that BOLT left alone.
  void KeepUnmovedCode() {
    for (const Execution::Run& run : ran_.runs()) {
      for (ElfAddress at = run.first; at < run.end; at = at + 4) {
        if (!IsUnmoved(at)) continue;
        AddRange(at, at, run.count);
        if (const uint64_t taken = ran_.TakenAt(at)) AddJumps(at, at, taken);
      }
    }
    for (const Execution::Jump& jump : ran_.jumps()) {
      if (!jump.from) AddJump(std::nullopt, TargetBefore(jump), jump.count);
    }
  }

  uint64_t OffsetOf(MaybeAddress address) const {
    const auto offset = address ? original_.binary().code->OffsetOf(*address) : std::nullopt;
    return offset ? offset->value : Branch::kOutside;
  }
  void AddRange(ElfAddress first, ElfAddress last, uint64_t count) {
    if (count) counts_.ranges.Add({OffsetOf(first), OffsetOf(last)}, count);
  }
  void AddJump(MaybeAddress from, MaybeAddress to, uint64_t count) {
    if (count && (from || to)) counts_.branches.Add({OffsetOf(from), OffsetOf(to)}, count);
  }

  const Execution& ran_;
  const Execution original_;  // With no counts.
  absl::flat_hash_map<std::string_view, std::vector<const FunctionSymbol*>> rewritten_names_,
      original_names_;
  std::vector<Copy> copies_;
  std::set<ElfAddress> block_starts_, copied_blocks_;  // In the original.
  std::map<ElfAddress, ElfAddress> original_extents_, rewritten_extents_;
  std::map<ElfAddress, ElfAddress> targets_, return_sites_;  // From the rewritten to the original.
  __uint128_t untranslated_ = 0;
  Section counts_;
};

}  // namespace

const Binary& FindBinaryBeforeBolt(const Binary& rewritten, BinaryFinder& finder) {
  const ElfFile& code = *rewritten.code;
  const auto refuse = [&](std::string_view why) {
    return Error("was rewritten by BOLT, and {} {}", code.path(), why);
  };
  if (!HasBoltTable(code)) {
    throw refuse(
        "has no address translation table. Run llvm-bolt again with --enable-bat, record that "
        "binary, and add the file from before BOLT with --symdir");
  }
  if (code.machine() != Machine::kAarch64)
    throw refuse("is not AArch64 code. Use --format autofdo");
  if (!rewritten.fullest().has_symbols())
    throw refuse("is stripped. Add the file as llvm-bolt wrote it with --symdir");
  const std::string id = BuildIdBeforeBolt(code);
  if (id.empty())
    throw refuse("has no build id to find the file from before by. Link with -Wl,--build-id");
  const Binary& original = finder.Find({code.path(), id}, BinaryFinder::Need::kDebugInfo);
  if (!original.code || original.code->build_id() != id || original.code->IsRewrittenByBolt() ||
      !original.fullest().has_symbols()) {
    throw refuse(fmt::format(
        "was made from a file with build id {}. Add that file, unstripped, with --symdir", id));
  }
  return original;
}

TranslatedCounts CountsBeforeBolt(const Execution& rewritten, const Binary& original) {
  return Translator(rewritten, original).Run();
}

}  // namespace etmprof
