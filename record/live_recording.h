#pragma once

#include <functional>

#include "record/recorder.h"

namespace etmprof {

// The commands, to be run on this machine, that give a recording on standard output.
struct RecordingPlan {
  RecordingPlan(const Device& device, const Diagnosis& diagnosis, const RecordOptions& options,
                const std::string& raw_file);

  Words recorder;  // As it runs on the device.
  bool is_remote;
  bool is_supervised;  // By supervise.sh.
  Words record;
  Words fetch;   // Empty if `record` writes to the pipe itself.
  Words remove;  // What `fetch` read, once it has been decoded.
  std::string device_file;
  double seconds = 0;  // When to interrupt the recorder, if it does not stop by itself.
  Words keep;          // A filter that keeps a copy. May be empty.
  bool is_copy_wanted;

  // Copies a pipe's recording to the file, as far as half of the disk's free space goes.
  void KeepInCaseOfFailure(const std::string& file);
};

// Runs the plan while `read` reads the recording from standard input. Ctrl-C stops the recorder and
// nothing else, and SIGUSR2 is passed on to perf. Gives the recorder's exit status.
int Record(const RecordingPlan& plan, const std::function<void()>& read);

}  // namespace etmprof
