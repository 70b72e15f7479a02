#include "tests/tracegen/trace_unit_model.h"

#include <utility>

namespace tracegen {

void TraceUnitModel::BeginChunk(bool wrapped) {
  constexpr uint64_t kClearOfBarrier = 64;
  synced_in_chunk_ = is_decodable_ = false;
  owes_sync_ = !wrapped;
  packets_.since_sync = wrapped ? clock_ % (options_.sync_every - kClearOfBarrier) : 0;
}

void TraceUnitModel::TraceOn(uint64_t address, uint32_t thread) {
  if (std::exchange(owes_sync_, false)) Sync();
  packets_.TraceOn();
  return_stack_.clear();
  is_on_ = true;
  thread_ = thread;
  range_start_ = address;
  AddressWithContext();
  has_counted_ = false;
}

void TraceUnitModel::Waypoint(Kind kind, bool taken, uint64_t next, uint64_t after) {
  PayAddress();
  packets_.Atom(taken);
  CountCycles();
  range_start_ = next;

  // Branch broadcast overrides the return stack.
  const bool predicted = (kind == Kind::kReturn || kind == Kind::kIndirectJump) &&
                         !options_.branch_broadcast && !return_stack_.empty() &&
                         return_stack_.back() == next;
  if (predicted) return_stack_.pop_back();
  owes_address_ =
      IsIndirect(kind) ? !predicted : options_.branch_broadcast && taken && IsBranch(kind);
  if (owes_context_) return AddressWithContext();
  if (options_.return_stack && IsCall(kind)) {
    if (return_stack_.size() == options_.return_stack) return_stack_.pop_front();
    return_stack_.push_back(after);
  }
  if (IsIndirect(kind) || owes_address_) return;

  if (packets_.since_sync >= options_.sync_every) {
    Sync();
    // Hardware sometimes lets one atom slip in between the Trace Info and its address.
    if (clock_ % 2) AddressWithContext();
  } else if (options_.timestamp_every && ++atoms_since_timestamp_ >= options_.timestamp_every) {
    Timestamp();
  } else if (options_.cycle_counts && !options_.cycle_threshold && clock_ % 4 == 0) {
    packets_.CycleCount(clock_ / 4 % 40);
  }
}

void TraceUnitModel::Exception(PacketWriter::ExceptionType type, uint64_t return_address) {
  const bool at_branch_target = owes_address_ && return_address == range_start_;
  if (!at_branch_target) PayAddress();
  packets_.Exception(type, return_address, at_branch_target);
  Timestamp();
  is_on_ = owes_address_ = false;
}

void TraceUnitModel::Overflow() {
  TraceOff();
  packets_.Overflow();
  owes_sync_ = true;
}

void TraceUnitModel::TraceOff() {
  PayContext();
  // With the return stack, only an address can tell where the last branch went.
  if (options_.return_stack) owes_address_ = true;
  PayAddress();
  packets_.Flush();
  Timestamp();
  is_on_ = false;
}

void TraceUnitModel::Sync() {
  packets_.Sync();
  return_stack_.clear();
  synced_in_chunk_ = owes_context_ = true;
}

void TraceUnitModel::PayContext() {
  if (owes_context_) AddressWithContext();
}

void TraceUnitModel::PayAddress() {
  if (std::exchange(owes_address_, false)) packets_.Address(range_start_);
}

void TraceUnitModel::AddressWithContext() {
  packets_.AddressWithContext(range_start_, {thread_});
  owes_address_ = owes_context_ = false;
  is_decodable_ = synced_in_chunk_;
  Timestamp();
}

// The first count after trace comes on is unknown.
void TraceUnitModel::CountCycles() {
  if (!options_.cycle_threshold || (has_counted_ && cycles_ < options_.cycle_threshold)) return;
  std::exchange(has_counted_, true) ? packets_.CycleCount(cycles_ - options_.cycle_threshold)
                                    : packets_.UnknownCycleCount();
  cycles_ = 0;
}

void TraceUnitModel::Timestamp() {
  if (options_.timestamp_every) packets_.Timestamp(clock_ / options_.nanoseconds_a_tick());
  atoms_since_timestamp_ = 0;
}

}  // namespace tracegen
