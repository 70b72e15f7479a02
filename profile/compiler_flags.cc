#include "profile/compiler_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace etmprof {
namespace {

using enum Compiler::Family;
using enum ProfileKind;

enum class Builds { kTraced, kOptimised, kBoth };
using enum Builds;

struct Row {
  Compiler::Family family;
  int since_version;
  ProfileKinds kinds;  // Any one of them.
  Builds builds;
  std::string_view flags;  // {0} is the profile.
};

// docs/flags.md says what each is for, and docs/gain.md what they gain.
const std::vector<Row>& Rows() {
  static const std::vector<Row> kRows = {
      {kClang, 0, {kLines, kProbes}, kBoth, "-g -Wl,--build-id"},
      {kClang, 0, {kLines}, kBoth, "-fdebug-info-for-profiling"},
      {kClang, 0, {kProbes}, kBoth, "-fpseudo-probe-for-profiling"},
      {kClang, 0, {kUniqueNames}, kBoth, "-funique-internal-linkage-names"},
      {kClang,
       kFirstClangThatKeepsMergedLines,
       {kLines, kProbes},
       kBoth,
       "-mllvm -pick-merged-source-locations"},
      {kClang, 0, {kFlowSensitive}, kBoth, "-mllvm -enable-fs-discriminator"},
      {kClang, 17, {kFlowSensitive}, kBoth, "-mllvm -improved-fs-discriminator"},
      {kClang, 0, {kLines, kProbes}, kOptimised, "-fprofile-sample-use={0}"},
      {kClang, 14, {kLines}, kOptimised, "-mllvm -enable-ext-tsp-block-placement"},
      {kClang, 16, {kLines}, kOptimised, "-fsample-profile-use-profi"},
      {kClang,
       0,
       {kPropeller, kSymbolOrder},
       kOptimised,
       "-ffunction-sections -fuse-ld=lld -Wl,--no-warn-symbol-ordering"},
      {kClang,
       0,
       {kPropeller},
       kOptimised,
       "-fbasic-block-sections=list={0} -Wl,--symbol-ordering-file={0}.order"},
      {kClang, 0, {kSymbolOrder}, kOptimised, "-Wl,--symbol-ordering-file={0}"},

      {kGcc, 0, {kGcov}, kBoth, "-g -Wl,--build-id"},
      {kGcc, 0, {kGcov}, kOptimised, "-fauto-profile={0}"},
      {kGcc,
       0,
       {kSymbolOrder},
       kOptimised,
       "-ffunction-sections -fuse-ld=lld -Wl,--no-warn-symbol-ordering "
       "-Wl,--symbol-ordering-file={0}"},

      {kRustc, 0, {kLines}, kBoth, "-g -Zdebug-info-for-profiling -Clink-arg=-Wl,--build-id"},
      {kRustc, 0, {kLines}, kOptimised, "-Zprofile-sample-use={0}"},
      {kRustc,
       0,
       {kSymbolOrder},
       kOptimised,
       "-Clink-arg=-fuse-ld=lld -Clink-arg=-Wl,--no-warn-symbol-ordering "
       "-Clink-arg=-Wl,--symbol-ordering-file={0}"},
  };
  return kRows;
}

ProfileKind BestKindFor(Compiler compiler) { return compiler.is_gcc() ? kGcov : kLines; }

std::string Flags(Compiler compiler, const ProfileKinds& kinds, Builds build,
                  std::string_view file) {
  std::vector<std::string> flags;
  for (const Row& row : Rows()) {
    if (row.family == compiler.family && row.since_version <= compiler.version &&
        (row.builds == build || row.builds == kBoth) &&
        std::ranges::any_of(row.kinds, [&](ProfileKind kind) { return kinds.contains(kind); }))
      flags.push_back(fmt::format(fmt::runtime(row.flags), file));
  }
  const std::string line = fmt::to_string(fmt::join(flags, " "));
  // Otherwise clang warns of the linker's flags when it compiles, and of -mllvm when it links.
  constexpr int kFirstWithQuietSpans = 14;
  if (line.empty() || compiler.family != kClang) return line;
  return compiler.version < kFirstWithQuietSpans
             ? "-Qunused-arguments " + line
             : "--start-no-unused-arguments " + line + " --end-no-unused-arguments";
}

}  // namespace

std::string FlagsForTracing(Compiler compiler) {
  return Flags(compiler, {BestKindFor(compiler)}, kTraced, "");
}

std::string FlagsForUsing(Compiler compiler, const ProfileKinds& kinds, std::string_view file) {
  return Flags(compiler, kinds, kOptimised, file);
}

std::string CommandForUsing(Compiler compiler, const ProfileKinds& kinds, std::string_view file) {
  return fmt::format("{} {}", compiler.name(), FlagsForUsing(compiler, kinds, file));
}

}  // namespace etmprof
