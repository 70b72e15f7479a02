// The command lines of Linux perf and simpleperf.
#pragma once

#include "record/diagnosis.h"

namespace etmprof {

struct RecordOptions {
  Scope scope;
  bool user = true;
  Words command;
  int process = 0;
  double seconds = 0;
  std::optional<int> flush_milliseconds;  // 0 is never.
  bool timestamps = false;
  bool cycles = false;
  bool strobes = false;
  bool compresses = false;
  Words traced_files;  // On the device. If there are none, all code is traced.
  Words recorder_arguments;
};

// How often perf's event must be stopped and started, or 0. Only then does any sink but a TRBE hand
// over its trace, and the event does not stop by itself with -a, or while a task keeps its CPU.
double SecondsBetweenFlushes(const Diagnosis& diagnosis, const RecordOptions& options);

// `file` is on the device. For perf, "-" is standard output.
Words RecorderCommand(const Diagnosis& diagnosis, const RecordOptions& options,
                      const std::string& file);

}  // namespace etmprof
