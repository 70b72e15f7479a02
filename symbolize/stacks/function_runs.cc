#include "symbolize/stacks/function_runs.h"

#include <absl/container/flat_hash_map.h>

#include <unordered_map>

namespace etmprof {
namespace {

class RunFinder {
 public:
  RunFinder(const Section& section, const Execution& execution)
      : section_(section), execution_(execution), code_(*execution.binary().code) {}

  std::vector<FunctionRun> Run() {
    for (const auto& [at, count] : section_.contexts.ranges()) {
      if (const auto run = RunAt(at.node, at.key.first)) runs_[*run].ranges.Add(at.key, count);
    }
    for (const auto& [at, count] : section_.contexts.calls()) AddCall(at.node, at.key, count);
    return std::move(runs_);
  }

 private:
  const FunctionSymbol* FunctionAt(ElfAddress address) {
    const Symbols& symbols = execution_.symbols();
    const FunctionSymbol* symbol = symbols.AtOrBefore(address);
    if (!symbol || address >= symbols.EndOf(*symbol) || execution_.stubs().Contains(address))
      return nullptr;
    const std::string_view parent = symbol->is_go ? "" : FunctionName::SplitFrom(symbol->name);
    if (parent.empty()) return &symbols.At(symbol->address).front();
    if (by_name_.empty()) {
      for (const FunctionSymbol& any : symbols.functions()) by_name_.emplace(any.name, &any);
    }
    // The local symbols of one file are neighbours in the table.
    const auto distance = [&](const FunctionSymbol* other) {
      return std::abs(int64_t{other->number} - symbol->number);
    };
    const FunctionSymbol* whole = nullptr;
    for (auto [namesake, end] = by_name_.equal_range(parent); namesake != end; ++namesake) {
      if (!whole || distance(namesake->second) < distance(whole)) whole = namesake->second;
    }
    return whole ? &symbols.At(whole->address).front() : nullptr;
  }

  std::optional<uint32_t> RunAt(uint32_t node, std::optional<ElfAddress> address) {
    const FunctionSymbol* function = address ? FunctionAt(*address) : nullptr;
    if (!function) return std::nullopt;
    const auto [entry, is_new] = numbers_.try_emplace({node, function}, runs_.size());
    if (is_new) runs_.push_back({function});
    return entry->second;
  }
  std::optional<uint32_t> RunAt(uint32_t node, uint64_t offset) {
    return RunAt(node, code_.AddressOf({offset}));
  }

  bool IsAbove(uint32_t run, uint32_t other) const {
    while (other != run && other != FunctionRun::kNoCaller) other = runs_[other].caller;
    return other == run;
  }

  void AddCall(uint32_t node, const Branch& branch, uint64_t count) {
    const auto from = code_.AddressOf({branch.from}), to = code_.AddressOf({branch.to});
    if (!from || !to) return;
    const bool is_call = execution_.InstructionAt(*from).is_call;
    const auto& [parent, frame] = section_.contexts.nodes()[node];
    if (is_call && (frame.kind != Frame::Kind::kCall || node < Contexts::kRoots)) return;
    const auto caller = RunAt(is_call ? parent : node, from);
    if (!caller) return;
    runs_[*caller].calls.Add(branch, count);
    const auto callee = RunAt(node, execution_.CalleeAt(*to).address);
    if (!callee || IsAbove(*callee, *caller)) return;
    FunctionRun& run = runs_[*callee];
    if (!run.entries) {
      run.caller = *caller;
      run.site = *from;
      runs_[*caller].callees.push_back(*callee);
    } else if (run.site != *from && run.caller != FunctionRun::kNoCaller) {
      // Tail calls reach it in two ways, and its counts cannot be divided between them.
      std::erase(runs_[std::exchange(run.caller, FunctionRun::kNoCaller)].callees, *callee);
    }
    AddTo(run.entries, count);
  }

  const Section& section_;
  const Execution& execution_;
  const ElfFile& code_;
  std::vector<FunctionRun> runs_;
  absl::flat_hash_map<std::pair<uint32_t, const FunctionSymbol*>, uint32_t> numbers_;
  std::unordered_multimap<std::string_view, const FunctionSymbol*> by_name_;
};

}  // namespace

std::vector<FunctionRun> FunctionRunsOf(const Section& section, const Execution& execution) {
  return RunFinder(section, execution).Run();
}

}  // namespace etmprof
