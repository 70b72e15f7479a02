// Which source function a symbol's code belongs to, and the name under which each compiler looks it
// up in a profile. Compilers mark all that they make of a function with suffixes after a dot.

#pragma once

#include <string_view>

namespace etmprof {

// With -funique-internal-linkage-names, a hash of the source file's path follows this.
inline constexpr std::string_view kUniqueSuffix = ".__uniq.";

struct FunctionName {
  // What the code is of `function`.
  enum class Kind {
    kWhole,   // All of it, or a copy. Copies' counts add up.
    kPart,    // Something that was moved out of it.
    kShared,  // Instructions that several functions had in common, which belong to their callers.
  };

  std::string_view source;  // The function as it was written.
  // What the compiler had when it read the profile. That is `source`, or one of the bodies that it
  // had made of that by then, such as an OpenMP region.
  std::string_view function;
  std::string_view suffix;  // All that follows `source`.
  Kind kind = Kind::kWhole;

  static FunctionName Of(std::string_view symbol);
  // For Go, whose names have dots and no suffixes.
  static FunctionName Plain(std::string_view symbol) { return {symbol, symbol}; }

  // Whether its kind is kShared.
  static bool IsShared(std::string_view symbol);
  // The symbol that jumps to this one, which then runs in its frame. Empty if there is none.
  static std::string_view SplitFrom(std::string_view symbol);

  // Whether a suffix is that word, with or without a number after it.
  bool Has(std::string_view word) const;
};

// The record that a compiler applies to a `FunctionName::function`. Several may get the same one.
std::string_view RecordInLlvm(std::string_view function);
// Before version 16, which takes the name as it is.
std::string_view RecordInEarlyGcc(std::string_view function);
// LLVM cuts such a name at that dot, where it is no longer one function's.
bool IsLegacyRustNameWithDot(std::string_view function);
// Whether each source file has other code under that name, so that no record can be right.
bool IsInEveryFile(std::string_view function);

inline std::string_view WithoutUniqueSuffix(std::string_view name) {
  return name.substr(0, name.find(kUniqueSuffix));
}

// A constructor or destructor has aliases whose names differ from its own in that one digit.
bool IsVariantOf(std::string_view name, std::string_view other);

}  // namespace etmprof
