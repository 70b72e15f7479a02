#pragma once

#include "calls/shadow_stack.h"

namespace etmprof {

// Is told what ran under which stack, but not in which order. call_listener.h has the events in
// order, which take longer.
class RunListener {
 public:
  virtual ~RunListener() = default;

  // One of the interpreter's sites ran under that stack. Runs come summed, and some are taken back
  // by a negative count.
  virtual void OnRun(ShadowStacks::Stack stack, uint32_t site, int64_t times) = 0;
  // The stacks are about to get new numbers.
  virtual void OnRenumbering() = 0;
};

}  // namespace etmprof
