#pragma once

#include "report/colours.h"
#include "report/examined_binary.h"

namespace etmprof {

// Something that is known by one key on both sides.
template <class Key, class Value>
using Paired = std::map<Key, std::array<Value, 2>>;

// How two sets of counts differ. docs/command-line.md gives the rules.
struct Comparison {
  using Side = std::span<const std::unique_ptr<ExaminedBinary>>;
  using Lists = std::array<const BranchList*, 2>;  // What the sides were made from.
  static constexpr std::array kSideNames = {"old", "new"};

  // Shares are of their side's total.
  struct Function {
    std::string name;
    double before = 0, after = 0;
    std::string key;                 // What it is matched by.
    std::set<std::string> binaries;  // Their file names.
    std::string problem;             // Why its shares cannot be compared, or empty.

    double Change() const { return problem.empty() ? after - before : 0; }
  };
  // Where a branch is on one side, or the busiest of its copies.
  struct Site {
    std::string function_key;
    ElfAddress address;
    uint64_t count = 0;
  };
  // A conditional branch, and the share of times that it went where it used to go most.
  struct Branch {
    std::string function;
    std::string place;
    double before, after;
    uint64_t count;  // The lesser of the two.
    std::array<Site, 2> sites;
  };

  Comparison(Side before, Side after);

  // A null symbol stands for the binary's code that has none.
  std::string KeyOf(const ExaminedBinary& binary, const FunctionSymbol* symbol) const;

  std::string Text(const Lists& lists, size_t rows, const Colours& colours) const;
  std::string Json(const Lists& lists) const;

  std::array<double, 2> totals{};  // Instructions, less those of binaries that are left out.
  double overlap = 0;              // From 0 to 1.
  // What the overlap leaves out: the share that might be in it if other builds had symbols, and
  // binaries whose trace is not resolved.
  double uncompared = 0;
  std::set<std::string> missing_binaries;
  std::vector<std::string> gaps;    // A sentence for each binary that one side knows less of.
  bool builds_differ = false;       // Each side has a build that the other lacks.
  bool is_by_instruction = true;    // Otherwise some of it is by function.
  std::vector<Function> functions;  // From the largest gain to the largest loss.
  size_t compared_branches = 0;
  std::vector<Branch> turned_branches;  // The busiest first.

 private:
  // Names that share their code on either side, as when a linker folds functions, are one function.
  void JoinAliases(const ExaminedBinary& binary);
  std::string_view FirstAliasOf(std::string_view name) const;
  // Static functions of one name can be told apart only within one build.
  void NumberNamesakes(const ExaminedBinary& binary);

  std::map<std::string_view, std::string_view> earlier_aliases_;
  std::map<const FunctionSymbol*, size_t> namesakes_;  // From 2.
};

}  // namespace etmprof
