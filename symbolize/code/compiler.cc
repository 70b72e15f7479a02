#include "symbolize/code/compiler.h"

#include <re2/re2.h>

namespace etmprof {

Compiler Compiler::NamedIn(std::string_view text) {
  using enum Family;
  static const RE2 kRust(R"(rustc (?:version )?1\.(\d+))", RE2::Latin1),
      kLlvm(R"((?i)clang(?: version (\d+))?)", RE2::Latin1),
      // "GNU C++17 12.2.0 -O2", "GCC: (Debian 12.2.0-14) 12.2.0", or the first lines of --version.
      kGnuProducer(R"(^GNU \S+ (\d+))", RE2::Latin1),
      kGnuComment(R"(GCC: \([^\x00]*?\) (\d+)\.)", RE2::Latin1),
      kGnuDriver(R"(\) (\d+)\.\d+\.\d+.*\n.*Free Software Foundation)", RE2::Latin1);
  const re2::StringPiece all(text.data(), text.size());
  int version = 0;
  if (text.starts_with("GNU AS ")) return {};
  if (text.starts_with("Go cmd/compile")) return {kGo};
  // The options that follow may name anything.
  if (RE2::PartialMatch(all, kGnuProducer, &version)) return {kGcc, version};
  if (RE2::PartialMatch(all, kRust, &version)) return {kRustc, version};
  if (RE2::PartialMatch(all, kLlvm, &version)) {
    // Android's is cut before the release whose number it has.
    return {kClang, text.find("Android (") == text.npos ? version : version - 1};
  }
  if (RE2::PartialMatch(all, kLlvm)) return {kClang};
  if (RE2::PartialMatch(all, kGnuComment, &version) || RE2::PartialMatch(all, kGnuDriver, &version))
    return {kGcc, version};
  return {};
}

std::string_view Compiler::name() const {
  return family == Family::kGcc ? "gcc" : family == Family::kRustc ? "rustc" : "clang";
}

}  // namespace etmprof
