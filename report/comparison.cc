#include "report/comparison.h"

#include <fmt/core.h>

#include <cmath>

#include "report/turned_branches.h"
#include "report/uneven_files.h"
#include "report/wording.h"

namespace etmprof {
namespace {

using Side = Comparison::Side;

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

double TotalOf(Side side, const UnevenFiles& uneven) {
  double total = 0;
  for (const auto& binary : side) total += IsLeftOut(*binary, uneven) ? 0 : binary->instructions;
  return std::max(total, 1.0);
}

bool HaveOtherBuilds(const std::array<Side, 2>& sides) {
  std::array<std::set<std::string>, 2> builds;
  for (const int side : {0, 1}) {
    for (const auto& binary : sides[side]) {
      const SectionLabel& label = binary->section.label;
      builds[side].insert(label.build_id.empty() ? label.path : label.build_id);
    }
  }
  return !std::ranges::includes(builds[0], builds[1]) &&
         !std::ranges::includes(builds[1], builds[0]);
}

// One binary's part in a compared function.
struct ComparedPart {
  int side;
  std::string file;
  double share;
  bool has_symbol;
  bool is_by_instruction;
  bool is_nameless;  // Its binary has no symbols, so it may be any function.
};
using ComparedParts = std::map<std::string, std::vector<ComparedPart>>;  // By key.

std::string WhyNotCompared(const std::vector<ComparedPart>& parts, const UnevenFiles& uneven) {
  const auto is_on = [&](int side) {
    return std::ranges::count(parts, side, &ComparedPart::side) > 0;
  };
  for (const ComparedPart& part : parts) {
    const auto file = uneven.find(part.file);
    if (file != uneven.end() && (!part.has_symbol || !is_on(file->second.poorer_side)))
      return file->second.Problem(part.file);
  }
  return "";
}

void CompareFunctions(const ComparedParts& parts, const UnevenFiles& uneven,
                      Comparison& comparison) {
  std::array<double, 2> unmatched{};
  for (const auto& [key, its_parts] : parts) {
    const size_t number = std::min(key.find(" #"), key.size());
    Comparison::Function function{.name = Demangled(key.substr(0, number)) + key.substr(number),
                                  .key = key,
                                  .problem = WhyNotCompared(its_parts, uneven)};
    std::array<double, 2> by_name{};
    for (const ComparedPart& part : its_parts) {
      (part.side ? function.after : function.before) += part.share;
      function.binaries.insert(part.file);
      if (part.is_by_instruction) continue;
      (part.is_nameless || !function.problem.empty() ? unmatched : by_name)[part.side] +=
          part.share;
    }
    comparison.overlap += std::min(by_name[0], by_name[1]);
    if (by_name[0] && by_name[1]) comparison.is_by_instruction = false;
    comparison.functions.push_back(std::move(function));
  }
  comparison.uncompared = std::min(unmatched[0], unmatched[1]);
  std::ranges::stable_sort(comparison.functions, std::greater(), &Comparison::Function::Change);
}

}  // namespace

std::string Comparison::KeyOf(const ExaminedBinary& binary, const FunctionSymbol* symbol) const {
  if (!symbol) return fmt::format("(no symbol, in {})", binary.FileName());
  // A source name has no version, so it would make the PLT's entry a part of its target.
  if (symbol->name.ends_with("@plt")) return std::string(symbol->name);
  const auto number = namesakes_.find(symbol);
  const std::string_view name = FirstAliasOf(symbol->SourceName());
  return number == namesakes_.end() ? std::string(name)
                                    : fmt::format("{} #{}", name, number->second);
}

std::string_view Comparison::FirstAliasOf(std::string_view name) const {
  for (auto alias = earlier_aliases_.find(name); alias != earlier_aliases_.end();
       alias = earlier_aliases_.find(name))
    name = alias->second;
  return name;
}

void Comparison::JoinAliases(const ExaminedBinary& binary) {
  if (!binary.graph) return;
  for (const CallGraph::Function& function : binary.graph->functions) {
    for (const FunctionSymbol& alias : binary.AliasesOf(*function.symbol)) {
      const std::string_view one = FirstAliasOf(function.symbol->SourceName()),
                             other = FirstAliasOf(alias.SourceName());
      if (one != other) earlier_aliases_[std::max(one, other)] = std::min(one, other);
    }
  }
}

void Comparison::NumberNamesakes(const ExaminedBinary& binary) {
  if (!binary.execution) return;
  std::map<std::string_view, size_t> uses;
  for (const FunctionSymbol& symbol : binary.execution->symbols().functions()) {
    // A versioned symbol, or a part, belongs with the function of its plain name.
    if (symbol.name == symbol.SourceName() && ++uses[symbol.name] > 1)
      namesakes_[&symbol] = uses[symbol.name];
  }
}

Comparison::Comparison(Side before, Side after) {
  const std::array sides = {before, after};
  const UnevenFiles uneven = UnevenFilesOf(sides);
  auto twins = Twins(sides);
  builds_differ = HaveOtherBuilds(sides);
  totals = {TotalOf(before, uneven), TotalOf(after, uneven)};
  for (const auto& [name, file] : uneven) gaps.push_back(file.Problem(name) + file.Consequence());

  for (const auto& side : sides) {
    for (const auto& binary : side) {
      JoinAliases(*binary);
      if (twins[binary.get()]) NumberNamesakes(*binary);
    }
  }

  ComparedParts parts;
  BranchMatcher branches(*this);
  for (const int side : {0, 1}) {
    for (const auto& binary : sides[side]) {
      const ExaminedBinary* twin = twins[binary.get()];
      const bool counts = !IsLeftOut(*binary, uneven);
      if (twin && side == 0 && counts) overlap += InstructionOverlap({binary.get(), twin}, totals);
      if (binary->section.losses[Loss::kMissingBinary])
        missing_binaries.insert(binary->section.label.path);
      // With a symbol table, what has no symbol is little more than the PLT.
      const bool has_symbols =
          binary->execution && binary->execution->binary().fullest().has_symbols();
      binary->ForEachFunction([&](const CallGraph::Function* function, uint64_t instructions) {
        parts[KeyOf(*binary, function ? function->symbol : nullptr)].push_back(
            {side, binary->FileName(), counts ? instructions / totals[side] : 0,
             function != nullptr, twin != nullptr, !function && !has_symbols});
      });
      branches.Add(*binary, twin != nullptr, side);
    }
  }
  CompareFunctions(parts, uneven, *this);
  branches.FindTurns();
  overlap = std::round(overlap * 1e6) / 1e6;  // So that equal sides give exactly 1.
}

}  // namespace etmprof
