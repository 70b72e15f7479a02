#pragma once

#include "recording/bare/loaded_program.h"
#include "recording/recording.h"

namespace etmprof {

// What a container would have said about a file that holds nothing but trace.
struct BareTrace {
  std::vector<LoadedProgram> programs;
  bool is_framed = false;
  TraceUnit unit;  // Of every trace ID.
};

void ReadBareTrace(const SharedBytes& trace, const BareTrace& description, Recording& recording);

}  // namespace etmprof
