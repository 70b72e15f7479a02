// What a journal is kept for. Each gives sections, at file offsets, that have nothing else, to be
// added to those of the same recording.
#pragma once

#include <vector>

#include "binary/finder.h"
#include "resolve/kernel/kernel_readings.h"
#include "resolve/stacks/journal.h"

namespace etmprof {

std::vector<Section> CountContexts(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel);

std::vector<Section> FindFirstRuns(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel);

}  // namespace etmprof
