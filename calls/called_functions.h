#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "binary/symbols.h"
#include "branchlist/branch_list.h"

namespace etmprof {

using FunctionId = uint32_t;

struct CalledFunction {
  BinaryName binary;
  std::string name;                  // Demangled. Empty for all of a binary's code that has none.
  std::vector<std::string> symbols;  // Its own and its aliases.
  ElfAddress address;

  enum class Match { kNone, kPart, kWhole };
  Match MatchOf(std::string_view wanted) const;
  // Its name, or else its file's in brackets.
  std::string Label() const;
};

// Numbers the functions of several recordings. A function's parts and copies count as that
// function.
class CalledFunctions {
 public:
  // Stands between a function and whatever ran while it was interrupted.
  static constexpr FunctionId kInterrupt = 0;

  // `symbols` are all those at one address.
  FunctionId NumberOf(const BinaryName& binary, std::span<const FunctionSymbol> symbols);
  const CalledFunction& operator[](FunctionId id) const { return functions_[id]; }

 private:
  std::deque<CalledFunction> functions_ = {{.binary = {.path = "[interrupted]"}}};
  std::map<std::tuple<BinaryName, std::string, ElfAddress>, FunctionId> numbers_;
};

}  // namespace etmprof
