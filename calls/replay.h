// Replays a journal, as events for a listener. The context tree and the start-up order are
// listeners.

#pragma once

#include "calls/journal.h"
#include "calls/path_interpreter.h"
#include "calls/shadow_stack.h"

namespace etmprof {

class CallListener {
 public:
  virtual ~CallListener() = default;

  // One of the interpreter's sites ran under that stack.
  virtual void OnRun(ShadowStacks::Stack stack, uint32_t site, int64_t times) = 0;
  // The stacks are about to get new numbers.
  virtual void OnRenumbering() {}

  // Only a listener that needs order gets the events below. Any other gets its runs many times as
  // fast, but summed, in any order, and some taken back by a negative count.
  virtual bool needs_order() const { return false; }
  virtual void OnEnter(const Caller&) {}
  // It may have been entered before the last gap.
  virtual void OnLeave(const Caller&) {}
  // What follows is another thread, or comes after a loss.
  virtual void OnGap() {}
  // The trace's first timestamp after this point.
  virtual void OnTime(uint64_t) {}
};

// Each thread in turn.
void ReplayCalls(const Journal& journal, PathInterpreter& interpreter, ShadowStacks& stacks,
                 CallListener& listener);

// All threads together, by time. It gives only the runs of ranges, with no stack, and leaves out a
// path that has run before.
void ReplayNewPaths(const Journal& journal, PathInterpreter& interpreter, CallListener& listener);

}  // namespace etmprof
