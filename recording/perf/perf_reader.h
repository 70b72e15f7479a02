#pragma once

#include "io/input_file.h"
#include "recording/perf/perf_processes.h"
#include "recording/recording.h"

namespace etmprof {

// Reads a recording of Linux perf or simpleperf, from a file or a pipe.
void ReadPerf(InputFile input, const ProcessFilter& filter, Recording& recording,
              KernelCopy kernel = {});

}  // namespace etmprof
