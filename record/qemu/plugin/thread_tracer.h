// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
//
// Turns the blocks that one thread runs into trace. QEMU says only that a block starts, so each
// block tells how the one before it ended.
//
// A signal hides that until its handler returns. So the trace has the signal come just before the
// block that it followed, and that block run afterwards. The counts are the same.
#pragma once

#include <compare>

#include "record/qemu/plugin/trace_writer.h"

namespace etmprof::qemu {

// Instructions of which only the last may branch.
struct Block {
  enum class Exit : uint8_t { kPlain, kDirect, kIndirect, kReturn, kSystemCall };
  static constexpr uint64_t kNowhere = 1;

  uint64_t start = 0, end = 0;
  uint64_t taken = kNowhere, not_taken = kNowhere;  // Where each atom leads.
  Exit exit = Exit::kPlain;
  // QEMU goes back to an instruction that it must run alone, such as some atomic ones.
  bool may_be_retry = false;

  static Block Of(uint64_t start, uint64_t instructions, uint32_t last_opcode);
  auto operator<=>(const Block&) const = default;
};

// Whether a signal's handler starts at the block.
bool IsHandler(const Block& block);
// Whether it handles faults, which come in the middle of a block.
bool IsFaultHandler(uint64_t address);

// It needs no constructor, so that reaching a thread's own costs nothing.
class ThreadTracer {
 public:
  TraceWriter trace;

  // False for the few blocks that need Run().
  [[gnu::always_inline]] bool TryRun(const Block& next) {
    const Block& last = *last_;
    const bool taken = next.start == last.taken;
    if (!(taken | (next.start == last.not_taken)) || next.may_be_retry || trace.is_full())
        [[unlikely]]
      return false;
    trace.Atom(taken);
    last_ = &next;
    return true;
  }
  void Run(const Block& next);

  // The last block has ended in one. The trace is then off.
  void MakeSystemCall(bool returns_from_signal);
  // Turns the trace off, for as long as `drain` takes.
  template <class Drain>
  void Pause(const Drain& drain) {
    const bool is_on = last_ != &kOff;
    if (is_on) trace.TakeException(TraceWriter::kInterrupt, last_->start);
    drain();
    if (is_on) trace.TraceOn(last_->start);
  }
  // Before the thread or its program ends.
  void Finish();

 private:
  static const Block kOff;
  static constexpr size_t kMostSignals = 16;

  struct Signal {
    const Block* after;
    uint64_t handler;
    bool has_run;  // Whether that block is in the trace.
  };

  void Resume(const Block& next);
  bool Follow(const Block& last, const Block& next);
  void Push(Signal signal);
  void GiveUp(const Signal& signal);

  const Block* last_ = &kOff;
  const Block* system_call_ = nullptr;  // That the trace is off for.
  bool is_back_from_signal_ = false;
  std::array<Signal, kMostSignals> signals_{};  // Whose handlers have not returned.
  size_t depth_ = 0;
  const Block* calls_handler_ = nullptr;
};

}  // namespace etmprof::qemu
