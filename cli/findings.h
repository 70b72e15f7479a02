// What `doctor` and `record` share.
#pragma once

#include <array>

#include "record/diagnosis.h"
#include "record/process.h"
#include "report/colours.h"

namespace etmprof {

inline const Words kRecorders = {"perf", "simpleperf"};
inline constexpr std::array kStatusNames = {"ok", "note", "blocked"};

std::string FindingText(const Finding& finding, const Colours& colours);

}  // namespace etmprof
