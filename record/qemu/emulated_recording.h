#pragma once

#include <functional>

#include "record/qemu/find_emulator.h"
#include "record/recorder.h"

namespace etmprof {

struct ProgramEnd {
  int status;        // The command's, or 0 if it was told to stop.
  size_t survivors;  // Its children that still ran.
};

// Runs the options' command under QEMU, while `read` reads its recording from standard input.
// `raw_file` gets a copy, unless it is empty.
ProgramEnd RecordUnderQemu(const Emulation& emulation, const RecordOptions& options,
                           const std::string& raw_file, const std::function<void()>& read);

}  // namespace etmprof
