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
  // As in Recording. Each may be null.
  decltype(Recording::find_apk) find_apk;
  decltype(Recording::on_read) on_read;
  decltype(Recording::on_copy) on_copy;
  decltype(Recording::on_bad_part) on_bad_part;
  decltype(Recording::on_warning) on_warning;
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
