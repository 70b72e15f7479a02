#pragma once

#include <filesystem>

#include "calls/journal.h"
#include "etm/engines/decode.h"
#include "pipeline/input.h"
#include "recording/bare/bare_trace.h"
#include "recording/perf/perf_processes.h"
#include "resolve/kernel/kernel_readings.h"
#include "store/cut_recordings.h"

namespace etmprof {

// One input, on its way through the stages.
struct Decoded {
  BranchList list;
  std::vector<CutRecording> cuts;  // Those that a list keeps apart.

  // Only a recording has these.
  bool is_recording = false;
  Opening opening;
  CopiedText kernel_copy;
  std::unique_ptr<Journal> journal;  // The order of its paths, if that is wanted.
  KernelReadings kernel_readings;
};

struct ReadOptions {
  DecodeOptions decode;
  ProcessFilter processes;
  bool weighs_samples = true;
  // As in Recording. Each may be null.
  decltype(Recording::find_apk) find_apk;
  decltype(Recording::find_file) find_file;
  decltype(Recording::on_read) on_read;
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
Decoded ReadInput(Input input, const ReadOptions& options);

}  // namespace etmprof
