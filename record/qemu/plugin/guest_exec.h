// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
//
// Keeps a program under QEMU when it runs another.
#pragma once

#include <optional>

#include "record/qemu/plugin/channel.h"

namespace etmprof::qemu {

// Reads the guest's memory, which is at that distance in this process. A bad address gives 0.
struct GuestMemory {
  uint64_t distance;

  uint64_t Word(uint64_t address) const;
  std::string Text(uint64_t address) const;
  std::vector<std::string> Texts(uint64_t array) const;
};

// QEMU leaves execve to this machine's kernel, which cannot run AArch64 code, or else would run it
// untraced. So for such a program this gives the QEMU to run in its place.
std::optional<Launch> LaunchForExec(const Channel& channel, GuestMemory memory,
                                    const std::string& own_program, int folder, uint64_t path,
                                    uint64_t words, uint64_t environment);

// Returns only if it fails.
void Exec(const Launch& launch);

}  // namespace etmprof::qemu
