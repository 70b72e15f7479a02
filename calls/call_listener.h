#pragma once

#include "calls/called_functions.h"
#include "calls/thread_clock.h"

namespace etmprof {

// Is told of one chain's calls after another's, in the order in which they were made. They nest,
// and each that is entered is left.
class CallListener {
 public:
  enum class Exit : uint8_t {
    kReturn,  // Or an exception or longjmp left it.
    kTailCall,
    kCut,  // The trace ends, or has a gap.
  };
  struct Thread {
    uint32_t recording, chain;  // Chains are numbered across the recordings.
    uint64_t id;                // As Fragment has it.
    uint64_t stream;
  };

  virtual ~CallListener() = default;

  // Returns whether it is wanted.
  virtual bool OnChain(const Thread& thread) = 0;
  // If its entry is not seen, it was running when the trace began.
  virtual void OnEnter(FunctionId function, bool is_seen, ThreadClock& clock) = 0;
  virtual void OnLeave(FunctionId function, Exit exit, ThreadClock& clock) = 0;
  // After the calls that it cuts have been left.
  virtual void OnGap(ThreadClock& /*clock*/) {}
};

// One call whose entry was seen.
struct CallId {
  FunctionId function = 0;
  uint32_t chain = 0;
  uint64_t ordinal = 0;  // Among such calls of that function in that chain.

  auto operator<=>(const CallId&) const = default;
};

}  // namespace etmprof
