#include "tests/tracegen/call_truth.h"

#include <fmt/core.h>

namespace tracegen {

void CallTruth::Ran(uint32_t thread, uint64_t instructions, uint64_t cycles) {
  Spent& now = threads_[thread].now;
  now.instructions += instructions;
  now.cycles += cycles;
}

void CallTruth::Branched(uint32_t thread, const Block& from, const Block& next, uint64_t time) {
  auto& [now, open] = threads_[thread];
  now.time = time;
  if (IsCall(from.kind)) {
    open.push_back(calls_.size());
    calls_.push_back({thread, next.binary, next.start, next.caller, now});
  }
  const auto is_on_stack = [&](const Frame* wanted) {
    const Frame* frame = next.caller;
    while (frame && frame != wanted) frame = frame->caller;
    return frame != nullptr;
  };
  for (; !open.empty() && !is_on_stack(calls_[open.back()].caller); open.pop_back())
    calls_[open.back()].exit = now;
}

std::string CallTruth::Text() const {
  std::string text = "# thread binary function instructions cycles nanoseconds asleep\n";
  for (const auto& [thread, binary, function, caller, entry, exit] : calls_) {
    if (!exit.time) continue;
    text += fmt::format("{} {} {:x} {} {} {} {}\n", thread, binary->recorded_path, function,
                        exit.instructions - entry.instructions, exit.cycles - entry.cycles,
                        exit.time - entry.time, exit.asleep - entry.asleep);
  }
  return text;
}

}  // namespace tracegen
