#pragma once

#include <compare>
#include <string_view>

namespace etmprof {

struct Compiler {
  enum class Family { kUnknown, kGcc, kClang, kRustc, kGo };

  Family family = Family::kUnknown;
  int version = 0;  // The major one, or for rustc the minor. 0 if it is not known.

  // From what a compiler says of itself: in --version, DW_AT_producer or a .comment section. Where
  // the text names several, GCC comes last, since the others link its start-up files.
  static Compiler NamedIn(std::string_view text);

  bool is_llvm() const { return family == Family::kClang || family == Family::kRustc; }
  bool is_gcc() const { return family == Family::kGcc; }
  bool is_go() const { return family == Family::kGo; }
  // The name of its program.
  std::string_view name() const;

  auto operator<=>(const Compiler&) const = default;
};

}  // namespace etmprof
