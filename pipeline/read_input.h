#pragma once

#include <filesystem>

#include "etm/engines/decode.h"
#include "etm/importers/bare/bare_trace.h"
#include "etm/importers/perf/perf_processes.h"
#include "pipeline/input.h"

namespace etmprof {

struct ReadOptions {
  DecodeOptions decode;
  ProcessFilter processes;
  decltype(Recording::libraries_in) libraries_in;  // May be null.
  std::optional<BareTrace> bare;  // Describes the inputs that are in no known format.
};

// Whether a file that starts with these bytes is a recording or a branch list.
inline constexpr size_t kBytesToRecognise = 64;
bool IsRecognised(Bytes start);
bool IsBranchList(Bytes start);
bool IsBranchList(Input& input);

// Reads one input of any kind, which its content tells.
BranchList ReadInput(Input input, const ReadOptions& options);

}  // namespace etmprof
