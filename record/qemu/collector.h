#pragma once

#include <map>

#include "record/qemu/perf_stream.h"
#include "record/qemu/plugin/channel.h"

namespace etmprof {

// Answers the threads that wait in the channel, and writes what they have to the stream.
class Collector {
 public:
  Collector(qemu::Channel& channel, PerfStream& stream) : channel_(channel), stream_(stream) {}

  // Returns once the channel is closed.
  void Run();

 private:
  struct Owner {
    PerfStream::Thread thread;
    int32_t pid;  // The real one.
  };

  void Answer(qemu::Slot& slot);
  void TakeTrace(qemu::Slot& slot);
  void Forget(qemu::Slot& slot);
  // Takes what is left of threads that have gone without a word.
  void ReleaseIf(const std::function<bool(int32_t pid)>& has_ended);

  qemu::Channel& channel_;
  PerfStream& stream_;
  std::map<qemu::Slot*, Owner> owners_;
  // The stream has no times, so each program and thread gets a number that is never used again.
  std::map<int32_t, uint32_t> programs_;  // By process.
  uint32_t last_number_ = 0;
};

}  // namespace etmprof
