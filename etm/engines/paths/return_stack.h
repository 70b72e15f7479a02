#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "io/address.h"
#include "resolve/step_graph.h"

namespace etmprof {

// The trace unit pushes at each call, and leaves out the address of an indirect branch that goes to
// the top of its stack. It also empties the stack at times, which we need not copy: entries below
// those that it has are never asked for.
struct ReturnStack {
  struct Entry {
    RuntimeAddress address;                      // Bit 0 is set for Thumb code.
    StepGraph::Node node = StepGraph::kNowhere;  // If it is known.
  };

  // A ring that is far deeper than any hardware's. `top` and `bottom` only ever wrap by %.
  static constexpr size_t kSize = 256;
  std::array<Entry, kSize> entries{};
  size_t top = 0, bottom = 0;

  bool empty() const { return top == bottom; }
  void clear() { bottom = top; }
  // Has no branch, since calls cannot be predicted.
  void PushIf(bool is_call, Entry entry) {
    entries[top % kSize] = entry;
    top += is_call;
    bottom += top - bottom == kSize;
  }
  const Entry& Top() const { return entries[(top - 1) % kSize]; }
  Entry Pop() { return entries[--top % kSize]; }
  // Takes back the pushes since `top` had that value.
  void Rewind(size_t earlier_top) {
    top = earlier_top;
    bottom = std::min(bottom, top);
  }
  // Another process may have other code at these addresses.
  void ForgetNodes() {
    for (size_t at = bottom; at < top; ++at) entries[at % kSize].node = StepGraph::kNowhere;
  }
};

}  // namespace etmprof
