#include "profile/build_warnings.h"

#include <fmt/core.h>

namespace etmprof {

std::vector<std::string> WarningsOfBuild(const BuildSurvey::BlindSpots& spots) {
  constexpr double kWorthRebuilding = 0.1;
  std::vector<std::string> warnings;
  const auto warn = [&](double share, std::string_view what, std::string_view remedy) {
    if (share > kWorthRebuilding)
      warnings.push_back(fmt::format("{:.0f}% of {}. {}", 100 * share, what, remedy));
  };
  warn(spots.indirect_calls_without_line,
       "the indirect calls that ran have no source line, since clang merged them, and it cannot "
       "promote them",
       "Add -mllvm -pick-merged-source-locations (clang 21 or later) to both builds");
  warn(spots.code_without_discriminators,
       "what ran is on lines whose branches the profile cannot tell apart",
       "Add -fdebug-info-for-profiling to both builds");
  warn(spots.code_in_namesakes,
       "what ran is in static functions that share a name, and so share their counts",
       "Add -funique-internal-linkage-names to both builds");
  return warnings;
}

}  // namespace etmprof
