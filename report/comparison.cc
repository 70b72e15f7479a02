#include "report/comparison.h"

#include <fmt/core.h>

#include <cmath>

#include "binary/instruction.h"
#include "report/wording.h"

namespace etmprof {
namespace {

using Side = Comparison::Side;

// Something that is known by one key on both sides.
template <class Key, class Value>
using Paired = std::map<Key, std::array<Value, 2>>;

// For each binary, the other side's copy of that very build, if neither side has another build of
// its file.
std::map<const ExaminedBinary*, const ExaminedBinary*> Twins(const std::array<Side, 2>& sides) {
  using Identity = decltype(SectionLabel().Identity());
  Paired<Identity, const ExaminedBinary*> copies;
  std::map<std::string, std::set<Identity>> builds;
  for (const int side : {0, 1}) {
    for (const auto& binary : sides[side]) {
      copies[binary->section.label.Identity()][side] = binary.get();
      builds[binary->FileName()].insert(binary->section.label.Identity());
    }
  }
  std::map<const ExaminedBinary*, const ExaminedBinary*> twins;
  for (const auto& [identity, pair] : copies) {
    for (const int side : {0, 1}) {
      if (pair[side] && builds[pair[side]->FileName()].size() == 1)
        twins[pair[side]] = pair[1 - side];
    }
  }
  return twins;
}

double Total(Side side) {
  double total = 0;
  for (const auto& binary : side) total += binary->instructions;
  return std::max(total, 1.0);
}

// The sum, over instructions, of the lesser share. It needs no binary.
double InstructionOverlap(const std::array<const ExaminedBinary*, 2>& pair,
                          const std::array<double, 2>& totals) {
  Paired<uint64_t, double> steps;
  for (const int side : {0, 1}) {
    double volume = 0;
    const Section& section = pair[side]->section;
    for (const auto& [range, count] : section.ranges)
      volume += (range.last - range.first + 4.0) * count;
    for (const auto& [range, count] : section.ranges) {
      const double density = count / volume * pair[side]->instructions / totals[side];
      steps[range.first][side] += density;
      steps[range.last + 4][side] -= density;
    }
  }
  double overlap = 0;
  std::array<double, 2> levels{};
  uint64_t previous = 0;
  for (const auto& [address, step] : steps) {
    if (const double least = std::min(levels[0], levels[1]); least > 0)
      overlap += least * (address - previous);
    previous = address;
    for (const int side : {0, 1}) levels[side] += step[side];
  }
  return overlap;
}

// By function and place: how often the branch went each way.
using Ways = std::map<std::string, uint64_t>;
struct Outcomes {
  Ways ways;
  Comparison::Site site;
};
using Branches = Paired<std::pair<std::string, std::string>, Outcomes>;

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

void AddBranches(ExaminedBinary& binary, bool by_address, int side, Branches& branches) {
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
      Outcomes& outcomes = branches[*key][side];
      AddTo(outcomes.ways[ways[0]], run.count - taken);
      AddTo(outcomes.ways[ways[1]], taken);
      if (run.count > outcomes.site.count)
        outcomes.site = {Comparison::KeyOf(binary, symbol), at, run.count};
    }
  }
}

void FindTurns(const Branches& branches, Comparison& comparison) {
  constexpr double kClearMajority = 0.6;
  constexpr uint64_t kFewest = 10;
  for (const auto& [key, outcomes] : branches) {
    const std::array sides = {outcomes[0].ways, outcomes[1].ways};
    const auto name = [](const auto& way) { return way.first; };
    if (sides[0].size() != 2 || sides[0].contains("") ||
        !std::ranges::equal(sides[0], sides[1], {}, name, name))
      continue;
    ++comparison.compared_branches;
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
                                    {outcomes[0].site, outcomes[1].site}};
    if (branch.count >= kFewest && branch.before >= kClearMajority &&
        branch.after <= 1 - kClearMajority)
      comparison.turned_branches.emplace_back(branch).function = Demangled(key.first);
  }
  std::ranges::stable_sort(comparison.turned_branches, std::greater(), &Comparison::Branch::count);
}

}  // namespace

std::string Comparison::KeyOf(const ExaminedBinary& binary, const FunctionSymbol* symbol) {
  return symbol ? std::string(symbol->SourceName())
                : fmt::format("(no symbol, in {})", binary.FileName());
}

Comparison::Comparison(Side before, Side after) {
  const std::array sides = {before, after};
  const std::array totals = {Total(before), Total(after)};
  Paired<std::string, double> all, across_builds;
  std::array<double, 2> nameless{};
  Branches branches;
  auto twins = Twins(sides);
  for (const int side : {0, 1}) {
    for (const auto& binary : sides[side]) {
      const ExaminedBinary* twin = twins[binary.get()];
      if (twin && side == 0) overlap += InstructionOverlap({binary.get(), twin}, totals);
      // With a symbol table, what has no symbol is little more than the PLT.
      const bool has_symbols =
          binary->execution && binary->execution->binary().fullest().has_symbols();
      binary->ForEachFunction([&](const CallGraph::Function* function, uint64_t instructions) {
        const std::string name = KeyOf(*binary, function ? function->symbol : nullptr);
        const double share = instructions / totals[side];
        all[name][side] += share;
        if (!twin) (function || has_symbols ? across_builds[name][side] : nameless[side]) += share;
      });
      if (binary->section.losses[Loss::kMissingBinary])
        missing_binaries.insert(binary->section.label.path);
      AddBranches(*binary, twin != nullptr, side, branches);
    }
  }
  for (const auto& [name, shares] : across_builds) {
    overlap += std::min(shares[0], shares[1]);
    if (shares[0] && shares[1]) is_by_instruction = false;
  }
  uncompared = std::min(nameless[0], nameless[1]);
  overlap = std::round(overlap * 1e6) / 1e6;  // So that equal sides give exactly 1.
  for (const auto& [name, shares] : all)
    functions.push_back({Demangled(name), shares[0], shares[1], name});
  std::ranges::stable_sort(functions, std::greater(),
                           [](const Function& f) { return f.after - f.before; });
  FindTurns(branches, *this);
}

}  // namespace etmprof
