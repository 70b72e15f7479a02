#pragma once

#include "report/colours.h"
#include "report/examined_binary.h"

namespace etmprof {

// How two sets of counts differ. docs/report.md gives the rules.
struct Comparison {
  using Side = std::span<const std::unique_ptr<ExaminedBinary>>;

  // Shares are of all the instructions on their side.
  struct Function {
    std::string name;
    double before = 0, after = 0;
    std::string key;  // What it is matched by.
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
  static std::string KeyOf(const ExaminedBinary& binary, const FunctionSymbol* symbol);

  std::string Text(size_t rows, const Colours& colours) const;
  std::string Json() const;

  double overlap = 0;  // From 0 to 1.
  // What the overlap leaves out: the share that might be in it if other builds had symbols, and
  // binaries whose trace is not resolved.
  double uncompared = 0;
  std::set<std::string> missing_binaries;
  bool is_by_instruction = true;    // Otherwise some of it is by function.
  std::vector<Function> functions;  // From the largest gain to the largest loss.
  size_t compared_branches = 0;
  std::vector<Branch> turned_branches;  // The busiest first.
};

}  // namespace etmprof
