#include "profile/compiler_flags.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace etmprof {
namespace {

struct FlagRow {
  Compiler::Family family;
  BuildFacts facts;
  std::vector<const char*> flags;
  int since_version, until_version;
};

const std::vector<FlagRow>& FlagRows() {
  using enum Compiler::Family;
  using enum BuildFact;
  static const std::vector<FlagRow> kRows = {
#include "profile/compiler_flags.inc"
  };
  return kRows;
}

}  // namespace

BuildFacts FactsForTracing(std::string_view description) {
  using enum BuildFact;
  // For 32-bit Arm, clang's back end crashes on probes.
  static const RE2 kArm32(R"((?m)^Target: (arm|thumb)(eb)?(v[^-]*)?-)", RE2::Latin1);
  const bool takes_probes = Compiler::NamedIn(description).version >= 19 &&
                            !RE2::PartialMatch(std::string(description), kArm32);
  return {kTraceable, kUniqueNames, kRustV0Names, takes_probes ? kProbes : kLines};
}

std::vector<std::string> FlagsFor(Compiler compiler, const BuildFacts& facts,
                                  const ProfilePaths& paths) {
  std::vector<std::string> flags;
  for (const FlagRow& row : FlagRows()) {
    if (row.family != compiler.family || compiler.version < row.since_version ||
        compiler.version > row.until_version || !std::ranges::includes(facts, row.facts))
      continue;
    for (const char* flag : row.flags) {
      flags.push_back(fmt::format(fmt::runtime(flag), fmt::arg("profile", paths.profile),
                                  fmt::arg("clusters", paths.clusters),
                                  fmt::arg("order", paths.order)));
    }
  }
  return flags;
}

// The flags depend on the build's folder and on how it links, so only the build can ask for them.
std::string CommandThatUses(std::string_view file) {
  return fmt::format(R"($CC $CFLAGS $(etmprof flags {} --compiler "$CC $CFLAGS"))", file);
}

}  // namespace etmprof
