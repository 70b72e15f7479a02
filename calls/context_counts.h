#pragma once

#include <vector>

#include "binary/finder.h"
#include "calls/journal.h"
#include "resolve/kernel/kernel_readings.h"

namespace etmprof {

// Sections, at file offsets, that have nothing but contexts. They are to be added to those of the
// same recording.
std::vector<Section> CountContexts(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel, size_t threads = 1);

}  // namespace etmprof
