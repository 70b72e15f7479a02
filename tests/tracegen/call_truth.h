#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/tracegen/call_stack.h"

namespace tracegen {

// What each call truly cost, up to its return. The registers show when that is, so a tail call is
// part of it.
class CallTruth {
 public:
  void Ran(uint32_t thread, uint64_t instructions, uint64_t cycles);
  // The thread goes on from `from` to `next`.
  void Branched(uint32_t thread, const Block& from, const Block& next, uint64_t time);
  void Slept(uint32_t thread, uint64_t nanoseconds) { threads_[thread].now.asleep += nanoseconds; }

  // A line for each call that returned, in order of entry.
  std::string Text() const;

 private:
  struct Spent {
    uint64_t instructions = 0, cycles = 0, time = 0, asleep = 0;
  };
  struct Call {
    uint32_t thread;
    const GuestBinary* binary;
    uint64_t function;
    const Frame* caller;
    Spent entry, exit;
  };
  struct Thread {
    Spent now;
    std::vector<size_t> open;
  };

  std::vector<Call> calls_;
  std::map<uint32_t, Thread> threads_;
};

}  // namespace tracegen
