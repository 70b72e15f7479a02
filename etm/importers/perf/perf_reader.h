#pragma once

#include "etm/importers/perf/perf_processes.h"
#include "etm/spaces/recording.h"
#include "io/input_file.h"

namespace etmprof {

// Reads a recording of Linux perf or simpleperf, from a file or a pipe.
void ReadPerf(InputFile input, const ProcessFilter& filter, Recording& recording,
              KernelCopy kernel = {});

}  // namespace etmprof
