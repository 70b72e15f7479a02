#pragma once

#include "etm/containers/perf_processes.h"
#include "etm/containers/recording.h"
#include "io/input_file.h"

namespace etmprof {

// Reads a recording of Linux perf or simpleperf, from a file or a pipe.
void ReadPerf(InputFile input, const ProcessFilter& filter, Recording& recording,
              KernelCopy kernel = {});

}  // namespace etmprof
