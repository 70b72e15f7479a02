#pragma once

#include "profile/format.h"

namespace etmprof {

// Takes the subjects' source profiles, and sums functions of the same name.
SourceProfile SumSources(std::span<Subject> subjects);

}  // namespace etmprof
