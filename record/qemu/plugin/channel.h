// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
//
// The memory that etmprof shares with its plugin in every QEMU process. Each thread writes its
// trace into a slot of its own, so whatever has run is there even if the process is killed.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <string>
#include <vector>

namespace etmprof::qemu {

struct Slot {
  enum State : uint32_t { kFree, kRunning, kWaiting };
  // What a waiting thread wants. Its trace is taken with any of them.
  enum class Request : uint32_t {
    kProcess,  // It is the first thread of a program, named `text`, that has nothing mapped.
    kThread,
    kMap,  // The file `text` has code at `start`. Generated code has no name.
    kDrain,
    kExit,
  };

  std::atomic<uint32_t> state;
  Request request;
  int32_t pid, tid;
  uint64_t start, size, offset;
  std::array<char, 4096> text;
  std::atomic<uint32_t> trace_size;
  std::array<uint8_t, 256 << 10> trace;
};

struct Channel {
  std::atomic<uint32_t> doorbell;    // Rises with each request.
  std::atomic<uint32_t> slots_used;  // None past these ever was.
  std::atomic<uint32_t> threads_without_slots;
  std::atomic<bool> has_run_code, is_closed;
  int32_t recorder;                 // Its process.
  std::array<char, 16 << 10> qemu;  // Its words, each with a NUL, up to the program's own.
  std::array<Slot, 4096> slots;     // Only pages that are written take memory.
};

// Returns once `word` no longer has that value, after a tenth of a second, or for no reason.
inline void Wait(std::atomic<uint32_t>& word, uint32_t value) {
  const timespec limit{0, 100'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &limit);
}

inline void Wake(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, 1); }

struct Launch {
  std::vector<std::string> words, environment;
};

// How to run a program under QEMU with exactly that environment.
inline Launch LaunchOf(const Channel& channel, const std::string& program, const Launch& own) {
  Launch launch;
  for (const char* word = channel.qemu.data(); *word; word += launch.words.back().size() + 1)
    launch.words.emplace_back(word);
  // The last two words name the plugin, which is gone once the recording has ended.
  if (channel.is_closed) launch.words.resize(launch.words.size() - 2);
  for (const std::string& setting : own.environment) {
    // QEMU's own loader would obey these. -E cannot pass a comma.
    if (setting.starts_with("LD_") && setting.find(',') == setting.npos) {
      launch.words.insert(launch.words.end(), {"-E", setting});
    } else {
      launch.environment.push_back(setting);
    }
  }
  launch.words.insert(launch.words.end(),
                      {"-0", own.words.empty() ? "" : own.words[0], "--", program});
  if (!own.words.empty())
    launch.words.insert(launch.words.end(), own.words.begin() + 1, own.words.end());
  return launch;
}

}  // namespace etmprof::qemu
