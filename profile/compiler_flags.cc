#include "profile/compiler_flags.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <vector>

namespace etmprof {
namespace {

struct Row {
  Compiler::Family family;
  ProfileKinds kinds;      // Any one of them.
  std::string_view flags;  // {0} is the profile.
  int since_version = 0, until_version = INT_MAX;
};

// docs/compilers.md says what each is for, and docs/performance.md what they gain.
const std::vector<Row>& Rows() {
  using enum Compiler::Family;
  using enum ProfileKind;
  constexpr std::string_view kOrderable =
      "-ffunction-sections -fuse-ld=lld -Wl,--no-warn-symbol-ordering";
  static const std::vector<Row> kRows = {
      // Without these and the last, clang warns of -Wl when it compiles, and of -mllvm when it
      // links.
      {kClang, {kNone, kLlvm, kPropeller, kSymbolOrder}, "-Qunused-arguments", 0, 13},
      {kClang, {kNone, kLlvm, kPropeller, kSymbolOrder}, "--start-no-unused-arguments", 14},
      {kClang, {kNone, kLlvm}, "-g -Wl,--build-id"},
      {kClang, {kForLines, kLines}, "-fdebug-info-for-profiling"},
      {kClang, {kForProbes, kProbes}, "-fpseudo-probe-for-profiling"},
      {kClang, {kUniqueNames}, "-funique-internal-linkage-names"},
      {kClang, {kNone, kLlvm}, "-mllvm -pick-merged-source-locations", 21},
      {kClang, {kFlowSensitive}, "-mllvm -enable-fs-discriminator -mllvm -profile-isfs"},
      {kClang, {kFlowSensitive}, "-mllvm -improved-fs-discriminator", 17},
      {kClang, {kLlvm}, "-fprofile-sample-use={0}"},
      {kClang, {kLlvm}, "-mllvm -sample-profile-use-profi", 14},
      {kClang, {kLlvm}, "-mllvm -enable-ext-tsp-block-placement", 14},
      {kClang, {kLlvm}, "-mllvm -inline-enable-cost-benefit-analysis", 14},
      {kClang, {kLlvm}, "-mllvm -profile-summary-cutoff-hot=999000", 14},
      {kClang, {kLlvm}, "-mllvm -tail-dup-profile-percent-threshold=0", 14},
      {kClang, {kProbes}, "-mllvm -sample-profile-prioritized-inline=0", 14},
      {kClang, {kProbes}, "-mllvm -sample-profile-inline-size=0", 14},
      {kClang, {kPropeller}, "-fbasic-block-sections=list={0}"},
      // -Wl would split a path at its commas.
      {kClang, {kPropeller}, "-Xlinker --symbol-ordering-file={0}.order"},
      {kClang, {kSymbolOrder}, "-Xlinker --symbol-ordering-file={0}"},
      {kClang, {kPropeller, kSymbolOrder}, kOrderable},
      {kClang, {kNone, kLlvm, kPropeller, kSymbolOrder}, "--end-no-unused-arguments", 14},

      {kGcc, {kNone, kGcov}, "-g -Wl,--build-id"},
      {kGcc, {kGcov}, "-fauto-profile={0}"},
      {kGcc, {kSymbolOrder}, "-Xlinker --symbol-ordering-file={0}"},
      {kGcc, {kSymbolOrder}, kOrderable},

      {kRustc,
       {kNone, kLines},
       "-Cdebuginfo=2 -Zdebug-info-for-profiling -Clink-arg=-Wl,--build-id"},
      {kRustc, {kLines}, "-Zprofile-sample-use={0}"},
      {kRustc, {kSymbolOrder}, "-Clink-arg=-Xlinker -Clink-arg=--symbol-ordering-file={0}"},
      {kRustc, {kSymbolOrder}, "-Clink-arg=-fuse-ld=lld -Clink-arg=-Wl,--no-warn-symbol-ordering"},
  };
  return kRows;
}

}  // namespace

ProfileKinds KindsForTracing(std::string_view description) {
  using enum ProfileKind;
  // For 32-bit Arm, clang's back end crashes on probes.
  static const RE2 kArm32(R"((?m)^Target: (arm|thumb)(eb)?(v[^-]*)?-)", RE2::Latin1);
  const bool takes_probes = Compiler::NamedIn(description).version >= 19 &&
                            !RE2::PartialMatch(std::string(description), kArm32);
  return {kNone, takes_probes ? kForProbes : kForLines};
}

std::string FlagsFor(Compiler compiler, const ProfileKinds& kinds, std::string_view file) {
  std::vector<std::string> flags;
  for (const Row& row : Rows()) {
    if (row.family == compiler.family && row.since_version <= compiler.version &&
        compiler.version <= row.until_version &&
        std::ranges::any_of(row.kinds, [&](ProfileKind kind) { return kinds.contains(kind); }))
      flags.push_back(fmt::format(fmt::runtime(row.flags), file));
  }
  return fmt::to_string(fmt::join(flags, " "));
}

std::string CommandFor(Compiler compiler, const ProfileKinds& kinds, std::string_view file) {
  return fmt::format("{} {}", compiler.name(), FlagsFor(compiler, kinds, file));
}

}  // namespace etmprof
