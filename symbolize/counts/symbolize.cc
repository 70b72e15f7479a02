#include "symbolize/counts/symbolize.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <memory>

#include "io/printable.h"
#include "io/worker_pool.h"
#include "symbolize/counts/line_counter.h"
#include "symbolize/counts/probes.h"
#include "symbolize/dwarf/discriminators.h"

namespace etmprof {
namespace {

using Counters = std::vector<std::unique_ptr<LineCounter>>;

void DropAmbiguous(FunctionProfile& function) {
  std::erase_if(function.inlined,
                [](const auto& entry) { return IsInEveryFile(entry.first.second); });
  for (auto& entry : function.inlined) DropAmbiguous(entry.second);
}

std::vector<std::pair<ElfAddress, uint64_t>> ArrivalsOf(const Execution& execution) {
  std::vector<std::pair<ElfAddress, uint64_t>> arrivals;
  for (const Execution::Jump& jump : execution.jumps()) {
    if (jump.to) arrivals.emplace_back(execution.stubs().PastLandingPad(*jump.to), jump.count);
  }
  std::ranges::stable_sort(arrivals, {}, [](const auto& arrival) { return arrival.first.value; });
  return arrivals;
}

Counters CountUnits(const Execution& execution, const SharedCode& shared, const DebugFiles& files,
                    const SymbolizeOptions& options, const SourceProfile& blank) {
  Counters counters(std::max<size_t>(options.threads, 1));
  const auto counter_of = [&](size_t worker) -> LineCounter& {
    if (!counters[worker])
      counters[worker] = std::make_unique<LineCounter>(execution, shared, files, options, blank);
    return *counters[worker];
  };
  const auto arrivals = ArrivalsOf(execution);
  const auto units = counter_of(0).debug_info().Units();
  // Each thread has its own copy of the index, and of units that others need.
  const size_t useful = counters[0]->debug_info().UnitsReferToEachOther() ? 2 : 16;
  WorkerPool pool(units.size() > 1 ? std::min(counters.size(), useful) : 1);
  for (const auto& unit : units)
    pool.Submit([&](size_t worker) { counter_of(worker).CountUnit(unit, arrivals); });
  pool.Finish();
  std::erase(counters, nullptr);
  return counters;
}

void JoinProfiles(const Counters& counters, SourceProfile& whole) {
  LineCounter::Entries entries;
  for (const auto& counter : counters)
    entries.insert(counter->entries().begin(), counter->entries().end());
  CompiledFunctions compiled;
  for (const auto& counter : counters) counter->Finish(entries, compiled);
  JoinCopies(std::move(compiled), whole);
}

// Where the linker folded identical functions into one, the debug info keeps one name. Which of
// them ran cannot be known, and the others must not look cold.
void ShareWithFoldedFunctions(const Counters& counters, const Symbols& symbols,
                              SourceProfile& profile) {
  std::map<std::string, FunctionProfile> twins;
  for (const auto& counter : counters) {
    for (const auto& [entry, name] : counter->aliased()) {
      const auto own = profile.functions.find(Printable(name));
      if (own == profile.functions.end()) continue;
      std::set<std::string_view> seen;  // A symbol may have several versions.
      for (const FunctionSymbol& alias : symbols.At(entry)) {
        const std::string_view twin = alias.Parsed().function;
        if (!IsVariantOf(twin, name) && seen.insert(twin).second)
          twins[Printable(twin)].Add(own->second);
      }
    }
  }
  profile.functions.merge(twins);
}

double UncoveredShare(const Execution& execution, const Counters& counters) {
  __uint128_t executed = 0, covered = 0;
  for (const Execution::Run& run : execution.runs())
    executed += __uint128_t{run.count} * (run.end - run.first);
  for (const auto& counter : counters) covered += counter->covered();
  return executed ? static_cast<double>(executed - covered) / static_cast<double>(executed) : 0;
}

}  // namespace

SourceProfile BlankProfile(const Execution& execution, const SymbolizeOptions& options) {
  return {.has_flow_sensitive_discriminators = HasFlowSensitiveDiscriminators(execution.binary()),
          .is_probe_based = options.by_probes};
}

std::set<std::string> FunctionsThatNeverRan(const Execution& execution) {
  // A function may have several symbols: its copies and parts, and its namesakes in other files.
  absl::flat_hash_map<std::string_view, bool> has_run;
  for (const FunctionSymbol& symbol : execution.symbols().functions()) {
    const ElfAddress end = std::max(symbol.end(), symbol.address + 1);
    has_run[symbol.Parsed().function] |= !execution.RunsIn(symbol.address, end).empty();
  }
  std::set<std::string> names;
  for (const auto& [name, ran] : has_run) {
    if (!ran) names.insert(Printable(name));
  }
  return names;
}

Symbolized Symbolize(const Execution& execution, const DebugFiles& files,
                     const SymbolizeOptions& options) {
  SourceProfile profile = BlankProfile(execution, options);
  const SharedCode shared(execution);
  const Counters counters = CountUnits(execution, shared, files, options, profile);
  JoinProfiles(counters, profile);
  if (options.by_probes) ProbeCounter(execution).Count(execution, profile);
  const auto is_ambiguous = [](const auto& entry) { return IsInEveryFile(entry.first); };
  std::erase_if(profile.functions, is_ambiguous);
  std::erase_if(profile.namesakes, is_ambiguous);
  for (auto& [name, function] : profile.functions) DropAmbiguous(function);
  ShareWithFoldedFunctions(counters, execution.symbols(), profile);

  BuildSurvey survey;
  for (const auto& counter : counters) survey.Add(counter->survey());
  profile.code_by_compiler = survey.code_by_compiler();

  std::set<std::string> problems;
  for (const auto& counter : counters)
    problems.insert(counter->debug_info().problems().begin(),
                    counter->debug_info().problems().end());
  KeepFirstProblems(problems);
  return {std::move(profile),
          options.by_probes ? 0 : UncoveredShare(execution, counters),
          {problems.begin(), problems.end()},
          options.by_probes ? BuildSurvey::BlindSpots() : survey.blind_spots()};
}

}  // namespace etmprof
