#pragma once

#include <vector>

#include "binary/finder.h"
#include "calls/journal.h"
#include "resolve/kernel/kernel_readings.h"

namespace etmprof {

// Sections, at file offsets, that have nothing but the order in which their ranges first ran.
std::vector<Section> FindFirstRuns(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel);

}  // namespace etmprof
