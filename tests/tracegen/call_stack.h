// True call stacks, from the registers. Returns are never matched with calls, as a decoder must.
//
// By the procedure call standard, a callee keeps its return address either below the caller's
// stack pointer or in the link register. So a call is over once the stack pointer is above where it
// was at the call, or is level with that while the link register has another value or has been
// jumped to. That one rule covers returns, exceptions, longjmp and the end of a signal handler.
#pragma once

#include <set>
#include <vector>

#include "tests/tracegen/flow_format.h"
#include "tests/tracegen/guest.h"

namespace tracegen {

// A function that waits: at a call, or at an instruction that a signal kept from running.
struct Frame {
  const Frame* caller;
  const GuestBinary* binary;
  uint64_t address;

  auto operator<=>(const Frame&) const = default;
};

// Holds each stack once, so that its innermost frame's place in memory names it.
using Frames = std::set<Frame>;

// One thread's. It must stay on one stack, but for signal handlers on a lower one.
class CallStack {
 public:
  explicit CallStack(Frames& frames) : frames_(&frames) {}

  const Frame* top() const { return open_.empty() ? nullptr : open_.back().frame; }
  // The thread has left that block, and has these registers.
  void Arrive(const Block& from, const Registers& now);

 private:
  struct Open {
    const Frame* frame;
    Registers at_entry;  // Of the callee or the handler.
    bool is_signal;
  };

  Frames* frames_;
  std::vector<Open> open_;
};

}  // namespace tracegen
