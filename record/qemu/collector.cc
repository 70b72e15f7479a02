#include "record/qemu/collector.h"

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <span>

namespace etmprof {

using qemu::Slot;

void Collector::Run() {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point swept = Clock::now(); !channel_.is_closed;) {
    const uint32_t rings = channel_.doorbell;
    for (Slot& slot : std::span(channel_.slots)
                          .first(std::min<size_t>(channel_.slots_used, channel_.slots.size()))) {
      if (slot.state == Slot::kWaiting) Answer(slot);
    }
    if (Clock::now() - swept > std::chrono::milliseconds(100)) {
      ReleaseIf([](int32_t pid) { return kill(pid, 0) != 0 && errno == ESRCH; });
      swept = Clock::now();
    }
    qemu::Wait(channel_.doorbell, rings);
  }
  for (const auto& entry : owners_) TakeTrace(*entry.first);
  if (channel_.threads_without_slots) stream_.Lose(channel_.threads_without_slots);
}

void Collector::Answer(Slot& slot) {
  using enum Slot::Request;
  const std::string text(slot.text.data(), strnlen(slot.text.data(), slot.text.size()));
  const int32_t pid = slot.pid;
  if (slot.request == kProcess) {
    ReleaseIf([pid](int32_t other) { return other == pid; });  // It has called exec.
    const uint32_t number = programs_[pid] = ++last_number_;
    stream_.Name((owners_[&slot] = {{number, number}, pid}).thread, text);
  } else if (slot.request == kThread) {
    stream_.StartThread((owners_[&slot] = {{programs_[pid], ++last_number_}, pid}).thread);
  }
  TakeTrace(slot);
  if (slot.request == kExit) Forget(slot);  // The thread frees it, once it no longer looks at it.
  if (slot.request == kMap)
    stream_.Map(owners_[&slot].thread, slot.start, slot.size, slot.offset, text);
  slot.state = Slot::kRunning;
  qemu::Wake(slot.state);
}

void Collector::TakeTrace(Slot& slot) {
  const size_t size = std::min<size_t>(slot.trace_size.exchange(0), slot.trace.size());
  if (size) stream_.Trace(owners_[&slot].thread, {slot.trace.data(), size});
}

void Collector::Forget(Slot& slot) {
  stream_.EndThread(owners_[&slot].thread);
  owners_.erase(&slot);
}

void Collector::ReleaseIf(const std::function<bool(int32_t)>& has_ended) {
  std::erase_if(programs_, [&](const auto& program) {
    if (!has_ended(program.first)) return false;
    for (auto owner = owners_.begin(); owner != owners_.end();) {
      const auto [slot, own] = *owner++;
      if (own.pid != program.first) continue;
      TakeTrace(*slot);
      Forget(*slot);
      slot->state = Slot::kFree;
    }
    return true;
  });
}

}  // namespace etmprof
