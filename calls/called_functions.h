#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/symbols.h"
#include "branchlist/branch_list.h"

namespace etmprof {

using FunctionId = uint32_t;

// What tells a function from its namesakes.
struct FunctionPlace {
  BinaryName binary;
  ElfAddress address;

  // The ways to name its binary, most familiar first: the file's name, its path, its build id.
  std::array<std::string_view, 3> Files() const;
};

// What a flag names: NAME, or one of several namesakes as NAME@FILE+0xADDRESS. It stands for the
// functions that match it best.
class WantedName {
 public:
  enum class Match { kNone, kPart, kWhole };

  explicit WantedName(std::string_view text);

  // The best among a function's names, mangled or not. Inlined code has no place.
  Match MatchOf(std::span<const std::string_view> names,
                const std::optional<FunctionPlace>& place) const;

  const std::string& name() const { return name_; }

 private:
  Match MatchOf(std::string_view symbol) const;

  std::string name_;
  std::string file_;
  std::optional<ElfAddress> address_;
};

struct CalledFunction {
  BinaryName binary;
  std::string name;                  // Demangled. Empty for all of a binary's code that has none.
  std::vector<std::string> symbols;  // Its own and its aliases.
  ElfAddress address;

  WantedName::Match MatchOf(const WantedName& wanted) const;
  FunctionPlace Place() const { return {binary, address}; }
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
  // As FILE+0xADDRESS. FILE is the first way to name its binary that fits no other with a function
  // there, or else the last.
  std::string PlaceOf(FunctionId id) const;

 private:
  std::deque<CalledFunction> functions_ = {{.binary = {.path = "[interrupted]"}}};
  std::map<std::tuple<BinaryName, std::string, ElfAddress>, FunctionId> numbers_;
  std::map<ElfAddress, std::vector<FunctionId>> by_address_;
};

}  // namespace etmprof
