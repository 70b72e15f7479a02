#include "tests/tracegen/call_stack.h"

namespace tracegen {

void CallStack::Arrive(const Block& from, const Registers& now) {
  const bool is_signal = IsSignal(from.kind);
  if (is_signal || IsCall(from.kind)) {
    const Frame frame{top(), from.binary, is_signal ? from.end : from.end - 4};
    open_.push_back({&*frames_->insert(frame).first, now, is_signal});
    return;
  }
  while (!open_.empty() && now.sp > open_.back().at_entry.sp) open_.pop_back();
  // The code that a handler returns to still has the signal's frame on the stack.
  if (open_.empty() || open_.back().is_signal) return;
  const Registers& entry = open_.back().at_entry;
  if (now.sp == entry.sp && (now.lr != entry.lr || now.pc == entry.lr)) open_.pop_back();
}

}  // namespace tracegen
