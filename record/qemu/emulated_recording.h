#pragma once

#include <functional>

#include "record/qemu/find_emulator.h"
#include "record/recorder.h"

namespace etmprof {

// Runs the options' command under QEMU, while `read` reads its recording from standard input. Gives
// the command's exit status. `raw_file` gets a copy, unless it is empty.
int RecordUnderQemu(const Emulation& emulation, const RecordOptions& options,
                    const std::string& raw_file, const std::function<void()>& read);

}  // namespace etmprof
