#pragma once

#include <optional>

#include "branchlist/loss.h"
#include "etm/packets/packet.h"

namespace etmprof {

// Packets mean nothing until an A-sync and then a Trace Info have come: at the start, and after
// each break in the trace. ETMv4 Architecture Specification, "Synchronization with a trace
// analyzer".
class SyncTracker {
 public:
  bool is_synced() const { return state_ == State::kSynced; }
  void Break() { state_ = State::kBroken; }

  // Takes a packet while it is not synchronised, and adds what that loses.
  void Await(const Packet& packet, Losses& losses) {
    using enum Packet::Type;
    if (packet.type == kAsync) {
      state_ = State::kAwaitingInfo;
    } else if (packet.type == kTraceInfo && state_ == State::kAwaitingInfo) {
      state_ = State::kSynced;
    } else if (packet.type == kOverflow) {
      losses.Add(Loss::kOverflow);
    } else if (packet.type != kPadding && packet.type != kDiscard) {
      losses.Add(Loss::kUnsynced, packet.size);
    }
  }

 private:
  enum class State { kBroken, kAwaitingInfo, kSynced };
  State state_ = State::kBroken;
};

}  // namespace etmprof
