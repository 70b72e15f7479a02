#pragma once

#include <string>

#include "record/process.h"

namespace etmprof {

struct Emulation {
  Words qemu;           // With its options, but for the plugin.
  std::string program;  // The file that the command names.
};

// Throws, with what to install or do, if the command cannot be run under QEMU. `sysroot` may be
// empty.
Emulation FindEmulator(const Words& command, const std::string& sysroot);

}  // namespace etmprof
