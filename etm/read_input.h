#pragma once

#include <filesystem>

#include "etm/containers/bare_trace.h"
#include "etm/containers/perf_processes.h"
#include "etm/decode.h"

namespace etmprof {

struct ReadOptions {
  DecodeOptions decode;
  ProcessFilter processes;
  decltype(Recording::libraries_in) libraries_in;  // May be null.
  std::optional<BareTrace> bare;  // Describes the inputs that are in no known format.
};

// Reads one input of any kind, which its content tells. "-" is standard input.
BranchList ReadInput(const std::filesystem::path& path, const ReadOptions& options);

}  // namespace etmprof
