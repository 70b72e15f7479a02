// The command lines of Linux perf and simpleperf.
#pragma once

#include "device/diagnosis.h"

namespace etmprof {

struct RecordOptions {
  Scope scope;
  bool user = true;
  Words command;
  int process = 0;
  double seconds = 0;
  int flush_milliseconds = 0;
  bool timestamps = false;
  bool cycles = false;
  bool strobes = false;
  Words recorder_arguments;
};

// `file` is on the device. For perf, "-" is standard output.
Words RecorderCommand(const Diagnosis& diagnosis, const RecordOptions& options,
                      const std::string& file);

}  // namespace etmprof
