#pragma once

#include <string>
#include <vector>

#include "symbolize/code/build_survey.h"

namespace etmprof {

// What the way that a binary was built costs its profile, each with the flag that mends it.
std::vector<std::string> WarningsOfBuild(const BuildSurvey::BlindSpots& spots);

}  // namespace etmprof
