// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
#include "record/qemu/plugin/thread_tracer.h"

#include <algorithm>

namespace etmprof::qemu {

const Block ThreadTracer::kOff;

// Arm ARM (DDI 0487), "Branches, Exception Generating and System instructions".
Block Block::Of(uint64_t start, uint64_t instructions, uint32_t last_opcode) {
  Block block{start, start + 4 * instructions};
  const auto is = [&](uint32_t mask, uint32_t value) { return (last_opcode & mask) == value; };
  const auto target = [&](int low, int bits) {
    return block.end - 4 +
           int64_t{static_cast<int32_t>(last_opcode << (32 - low - bits)) >> (32 - bits)} * 4;
  };
  block.exit = Exit::kDirect;
  if (is(0x7c000000, 0x14000000)) {  // B, BL
    block.taken = target(0, 26);
  } else if (is(0xff000000, 0x54000000) || is(0x7c000000, 0x34000000)) {  // B.cond, CBZ, TBZ
    block.not_taken = block.end;
    const uint64_t taken = target(5, is(0x7e000000, 0x36000000) ? 14 : 19);
    if (taken != block.end) block.taken = taken;
  } else if (is(0xfffff0ff, 0xd50330df)) {  // ISB
    block.taken = block.end;
  } else {
    block.exit = is(0xfee00000, 0xd6400000)   ? Exit::kReturn
                 : is(0xfe000000, 0xd6000000) ? Exit::kIndirect
                 : is(0xffe0001f, 0xd4000001) ? Exit::kSystemCall
                                              : Exit::kPlain;
  }
  block.may_be_retry = instructions == 1 && block.exit == Exit::kPlain;
  return block;
}

// False if `next` cannot have come after `last`.
bool ThreadTracer::Follow(const Block& last, const Block& next) {
  using enum Block::Exit;
  const bool is_inside = next.start >= last.start && next.start < last.end;
  if (is_inside && next.end < last.end) return true;
  if (next.start == last.taken || next.start == last.not_taken) {
    trace.Atom(next.start == last.taken);
    return true;
  }
  if (last.exit != kIndirect && last.exit != kReturn)
    return is_inside || (last.exit == kPlain && next.start == last.end);
  if (IsHandler(next) && &last != calls_handler_) return false;
  trace.Atom(true);
  trace.Address(next.start);
  return true;
}

void ThreadTracer::Run(const Block& next) {
  const Block& last = *std::exchange(last_, &next);
  if (&last == &kOff) return Resume(next);
  if (Follow(last, next)) return;

  trace.TakeException(TraceWriter::kInterrupt, last.start);
  // A handler that is reached again from the same branch, and has not returned, is merely called.
  if (depth_ && last.exit == Block::Exit::kIndirect && signals_[depth_ - 1].after == &last) {
    GiveUp(signals_[--depth_]);
    calls_handler_ = &last;
    trace.TraceOn(last.start);
    Follow(last, next);
    return;
  }
  Push({&last, next.start, false});
  trace.TraceOn(next.start);
}

void ThreadTracer::Resume(const Block& next) {
  Signal back{system_call_, 0, true};
  if (std::exchange(is_back_from_signal_, false)) back = depth_ ? signals_[--depth_] : Signal{};
  if (back.after && !back.has_run) {
    // The handler has sent the thread elsewhere, and how far the block got is unknown.
    if (IsFaultHandler(back.handler) &&
        (next.start < back.after->start || next.start > back.after->end)) {
      trace.LostBranch();
      return trace.TraceOn(next.start);
    }
    trace.TraceOn(back.after->start);
    last_ = back.after;
    return Run(next);
  }
  // An interrupted system call may be made again.
  if (back.after && next.start != back.after->end && next.start != back.after->end - 4)
    Push({back.after, next.start, true});
  trace.TraceOn(next.start);
}

// Handlers that leave by longjmp never return, so the oldest gives way.
void ThreadTracer::Push(Signal signal) {
  if (depth_ == kMostSignals) {
    GiveUp(signals_[0]);
    std::shift_left(signals_.begin(), signals_.end(), 1);
    --depth_;
  }
  signals_[depth_++] = signal;
}

void ThreadTracer::GiveUp(const Signal& signal) {
  if (signal.has_run) return;
  if (signal.after->exit != Block::Exit::kIndirect) return trace.LostBranch();
  trace.TraceOn(signal.after->start);
  trace.Atom(true);
  trace.Address(signal.handler);
  trace.TakeException(TraceWriter::kInterrupt, signal.handler);
}

void ThreadTracer::MakeSystemCall(bool returns_from_signal) {
  if (last_ == &kOff) return;
  trace.TakeException(TraceWriter::kCall, last_->end);
  system_call_ = std::exchange(last_, &kOff);
  is_back_from_signal_ = returns_from_signal;
}

void ThreadTracer::Finish() {
  while (depth_) GiveUp(signals_[--depth_]);
}

}  // namespace etmprof::qemu
