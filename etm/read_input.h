#pragma once

#include <filesystem>

#include "etm/containers/perf_processes.h"
#include "etm/decode.h"

namespace etmprof {

struct ReadOptions {
  DecodeOptions decode;
  ProcessFilter processes;
};

// Reads one input of any kind, which its content tells. "-" is standard input.
BranchList ReadInput(const std::filesystem::path& path, const ReadOptions& options);

}  // namespace etmprof
