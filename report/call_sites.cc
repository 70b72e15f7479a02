#include "report/call_sites.h"

#include <map>

#include "report/overview.h"

namespace etmprof {
namespace {

// Finds an overview's functions by address.
class FunctionPlaces {
 public:
  explicit FunctionPlaces(const Overview& overview)
      : overview_(overview), starts_(overview.binaries.size()), rests_(overview.binaries.size()) {
    for (size_t i = 0; i < overview.functions.size(); ++i) {
      const Overview::Function& function = overview.functions[i];
      if (function.symbol) {
        starts_[function.binary].emplace(function.symbol->address, i);
      } else {
        rests_[function.binary] = i;
      }
    }
  }

  std::optional<size_t> StartingAt(size_t binary, ElfAddress address) const {
    const auto found = starts_[binary].find(address);
    return found == starts_[binary].end() ? std::nullopt : std::optional(found->second);
  }

  // Else the one that stands for the binary's code without symbols.
  std::optional<size_t> Holding(size_t binary, ElfAddress address) const {
    auto after = starts_[binary].upper_bound(address);
    if (after != starts_[binary].begin() &&
        address < overview_.functions[(--after)->second].symbol->end())
      return after->second;
    return rests_[binary];
  }

 private:
  const Overview& overview_;
  std::vector<std::map<ElfAddress, size_t>> starts_;
  std::vector<std::optional<size_t>> rests_;
};

bool IsLoop(const Execution& execution, const Execution::Jump& jump,
            const FunctionSymbol& function) {
  if (jump.to != function.address) return false;
  const Instruction branch = execution.InstructionAt(*jump.from);
  return branch.kind == Instruction::Kind::kDirect && !branch.is_call;
}

// `jumps` are all those of one instruction.
void AddSite(const Overview& overview, const FunctionPlaces& places, size_t binary,
             std::span<const Execution::Jump> jumps, std::vector<CallSite>& sites) {
  const Execution& execution = *overview.binaries[binary].examined->execution;
  const ElfAddress from = *jumps[0].from;
  const Machine machine = execution.binary().code->machine();
  const Instruction branch = execution.InstructionAt(from);
  const bool is_a64 = machine == Machine::kAarch64;
  const bool is_indirect = branch.kind == Instruction::Kind::kIndirect;
  const bool may_call =
      is_indirect ? !is_a64 || !IsA64Return(execution.OpcodeAt(from))
                  : branch.kind == Instruction::Kind::kDirect || machine == Machine::kOther;
  const auto caller = places.Holding(binary, from);
  if (!may_call || !caller || execution.stubs().Contains(from)) return;
  const FunctionSymbol* own = overview.functions[*caller].symbol;
  // Otherwise a jump through a register may be a `switch` that a gap followed, or a return.
  const bool is_tail_call =
      is_a64 && is_indirect && own && std::ranges::none_of(jumps, [&](const Execution::Jump& jump) {
        return jump.to > own->address && jump.to < own->end();
      });

  for (const Execution::Jump& jump : jumps) {
    if (own && IsLoop(execution, jump, *own)) continue;
    CallSite site{*caller, from, is_indirect, jump.count};
    if (jump.to) {
      const auto [target, import] = execution.CalleeAt(*jump.to);
      site.target = target;
      site.import = import;
      if (execution.stubs().Contains(*jump.to)) site.stub = places.StartingAt(binary, *jump.to);
    } else {
      site.import = execution.stubs().ImportCalledAt(from);
    }
    const bool is_call = branch.is_call || is_tail_call || site.stub || !site.import.empty();
    if (site.target) {
      site.callee =
          is_call ? places.Holding(binary, *site.target) : places.StartingAt(binary, *site.target);
    }
    if (is_call || site.callee) sites.push_back(site);
  }
}

std::string_view WithoutVersion(std::string_view symbol) {
  return symbol.substr(0, symbol.find('@'));
}

// An import stays at its stub unless exactly one function elsewhere can have been its callee.
void MatchImports(const Overview& overview, const FunctionPlaces& places,
                  std::vector<CallSite>& sites) {
  std::map<std::string_view, std::map<size_t, uint64_t>> entered;  // Entries, by name and function.
  for (size_t binary = 0; binary < overview.binaries.size(); ++binary) {
    const auto& execution = overview.binaries[binary].examined->execution;
    if (!execution) continue;
    for (const auto& [from, to, count] : execution->jumps()) {
      const auto function = to && !from ? places.StartingAt(binary, *to) : std::nullopt;
      if (!function) continue;
      for (const FunctionSymbol& alias : execution->symbols().At(*to))
        AddTo(entered[WithoutVersion(alias.name)][*function], count);
    }
  }
  for (CallSite& site : sites) {
    if (site.callee) continue;
    site.callee = site.stub;
    const auto named = entered.find(WithoutVersion(site.import));
    if (named == entered.end() || named->second.size() != 1) continue;
    // An ifunc's name is its resolver's, which is entered far less. Gaps lose a few entries.
    const auto [function, entries] = *named->second.begin();
    if (entries >= site.count - site.count / 2) site.callee = function;
  }
}

}  // namespace

std::vector<CallSite> CallSitesOf(const Overview& overview) {
  const FunctionPlaces places(overview);
  std::vector<CallSite> sites;
  for (size_t binary = 0; binary < overview.binaries.size(); ++binary) {
    const auto& execution = overview.binaries[binary].examined->execution;
    if (!execution) continue;
    for (auto rest = execution->JumpsFrom({0}, {UINT64_MAX}); !rest.empty();) {
      const auto jumps = execution->JumpsFrom(*rest[0].from, *rest[0].from + 1);
      AddSite(overview, places, binary, jumps, sites);
      rest = rest.subspan(jumps.size());
    }
  }
  MatchImports(overview, places, sites);
  return sites;
}

uint64_t LoopsToEntry(const Execution& execution, const FunctionSymbol& function) {
  uint64_t loops = 0;
  for (const Execution::Jump& jump : execution.JumpsFrom(function.address, function.end())) {
    if (IsLoop(execution, jump, function)) AddTo(loops, jump.count);
  }
  return loops;
}

}  // namespace etmprof
