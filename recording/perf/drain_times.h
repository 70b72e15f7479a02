#pragma once

#include <map>

#include "recording/recording.h"

namespace etmprof {

// Dates chunks. A chunk's trace was made since its sink was last drained. A recording does not say
// which CPUs share a sink, but a chunk shows it by holding their trace. Sharing that goes unnoticed
// only makes a window wider than it need be.
class DrainTimes {
 public:
  // Returns the window of a chunk that `drainer`, a CPU or a per-thread buffer, saved at `time`.
  TimeWindow Drain(uint32_t drainer, const Chunk& chunk, Time time);
  // The same, but nothing was saved.
  TimeWindow WindowUntil(uint32_t drainer, Time time);

 private:
  uint32_t SinkOf(uint32_t drainer);

  std::map<uint32_t, uint32_t> shares_with_;
  std::map<uint32_t, Time> last_drained_;
};

}  // namespace etmprof
