#include "report/turned_branches.h"

#include <fmt/core.h>

#include <algorithm>

#include "binary/instruction.h"
#include "report/wording.h"

namespace etmprof {

namespace {

// The innermost function, and the line in it.
std::optional<std::pair<std::string, std::string>> SourcePlace(DebugInfo& debug_info,
                                                               ElfAddress address) {
  const DebugFunction* function = debug_info.FunctionAt(address);
  const DebugFunction::Span* span = function ? &function->SpanAt(address) : nullptr;
  if (!span || span->line == 0) return std::nullopt;
  const DebugFunction::Scope& scope = function->scopes[span->scope];
  return std::pair(std::string(scope.name),
                   fmt::format("line {:+}", int64_t{span->line} - scope.declaration_line));
}

// A compiler may invert a branch, so across builds a way is named for the next line that it
// reaches.
std::string LineReached(const Execution& execution, DebugInfo& debug_info, ElfAddress branch,
                        ElfAddress at) {
  constexpr int kMostSteps = 16;
  const auto own = SourcePlace(debug_info, branch);
  for (int step = 0; step < kMostSteps; ++step) {
    const auto place = SourcePlace(debug_info, at);
    if (place && place != own) return place->first + place->second;
    const Instruction next = DecodeA64(execution.OpcodeAt(at), at.value);
    if (next.is_conditional || next.kind == Instruction::Kind::kIndirect) break;
    at =
        next.kind == Instruction::Kind::kDirect && !next.is_call ? ElfAddress{next.target} : at + 4;
  }
  return "";
}

// A line's branches are added up, so the sum also turns if the work merely moves from one of them
// to another that leans the other way. It is believed only if all of them lean as it does.
bool AllLean(const auto& branches, const std::string& way, bool towards) {
  return std::ranges::all_of(branches, [&](const auto& ways) {
    uint64_t there = 0, elsewhere = 0;
    for (const auto& [name, count] : ways) AddTo(name == way ? there : elsewhere, count);
    return towards ? there > elsewhere : there < elsewhere;
  });
}

}  // namespace

void BranchMatcher::Add(ExaminedBinary& binary, bool by_address, int side) {
  if (!binary.execution || binary.execution->binary().code->machine() != Machine::kAarch64) return;
  const Execution& execution = *binary.execution;
  DebugInfo* debug_info = binary.debug_info();
  for (const Execution::Run& run : execution.runs()) {
    for (ElfAddress at = run.first; at < run.end; at = at + 4) {
      if (!execution.IsConditionalBranch(at)) continue;
      auto key = by_address || !debug_info ? std::nullopt : SourcePlace(*debug_info, at);
      std::array<std::string, 2> ways = {"on", "taken"};
      const auto index = binary.graph->IndexAt(at);
      const FunctionSymbol* symbol = index ? binary.graph->functions[*index].symbol : nullptr;
      if (by_address) {
        key = {symbol ? std::string(symbol->name) : "(no symbol)",
               fmt::format("{:#x} in {}", at.value, binary.FileName())};
      } else if (key) {
        const ElfAddress target{DecodeA64(execution.OpcodeAt(at), at.value).target};
        ways = {LineReached(execution, *debug_info, at, at + 4),
                LineReached(execution, *debug_info, at, target)};
      }
      if (!key) continue;
      const uint64_t taken = std::min(run.count, execution.TakenAt(at));
      Outcomes& outcomes = branches_[*key][side];
      AddTo(outcomes.sum[ways[0]], run.count - taken);
      AddTo(outcomes.sum[ways[1]], taken);
      outcomes.each.push_back({{ways[0], run.count - taken}, {ways[1], taken}});
      if (run.count > outcomes.busiest.count)
        outcomes.busiest = {comparison_.KeyOf(binary, symbol), at, run.count};
    }
  }
}

void BranchMatcher::FindTurns() {
  constexpr double kClearMajority = 0.6;
  constexpr uint64_t kFewest = 10;
  for (const auto& [key, outcomes] : branches_) {
    const std::array sides = {outcomes[0].sum, outcomes[1].sum};
    const auto name = [](const auto& way) { return way.first; };
    if (sides[0].size() != 2 || sides[0].contains("") ||
        !std::ranges::equal(sides[0], sides[1], {}, name, name))
      continue;
    ++comparison_.compared_branches;
    const std::string usual =
        std::ranges::max_element(sides[0], {}, [](const auto& way) { return way.second; })->first;
    std::array<uint64_t, 2> totals{};
    for (const int side : {0, 1}) {
      for (const auto& way : sides[side]) AddTo(totals[side], way.second);
    }
    const Comparison::Branch branch{key.first,
                                    key.second,
                                    1.0 * sides[0].at(usual) / totals[0],
                                    1.0 * sides[1].at(usual) / totals[1],
                                    std::min(totals[0], totals[1]),
                                    {outcomes[0].busiest, outcomes[1].busiest}};
    if (branch.count >= kFewest && branch.before >= kClearMajority &&
        branch.after <= 1 - kClearMajority && AllLean(outcomes[0].each, usual, /*towards=*/true) &&
        AllLean(outcomes[1].each, usual, /*towards=*/false))
      comparison_.turned_branches.emplace_back(branch).function = Demangled(key.first);
  }
  std::ranges::stable_sort(comparison_.turned_branches, std::greater(), &Comparison::Branch::count);
}

}  // namespace etmprof
