#pragma once

#include <deque>

#include "tests/tracegen/guest.h"
#include "tests/tracegen/packet_writer.h"

namespace tracegen {

struct TraceOptions {
  bool ete = false;
  bool thread_in_vmid = false;
  bool branch_broadcast = false;
  bool cycle_counts = false;
  uint64_t return_stack = 0;     // Entries; 0 turns it off.
  uint64_t timestamp_every = 0;  // Atoms; 0 turns timestamps off.
  uint64_t sync_every = 4096;    // Bytes; at least 128.
  // If not 0, cycle counts are true, with this threshold, and so is the clock of the timestamps.
  uint64_t cycle_threshold = 0;

  uint64_t nanoseconds_a_tick() const { return cycle_threshold ? 40 : 1; }
};

// One CPU's trace unit: decides which packets to write as user code runs.
class TraceUnitModel {
 public:
  TraceUnitModel(const TraceOptions& options, const uint64_t& clock)
      : options_(options), clock_(clock), packets_(options.ete, options.thread_in_vmid) {
    packets_.cycle_threshold = options.cycle_threshold;
  }

  std::string& bytes() { return packets_.bytes; }
  // Between TraceOn() and the next exception or gap.
  bool is_on() const { return is_on_; }
  // Whether a decoder that reads this chunk can follow the code now running.
  bool is_decodable() const { return is_decodable_; }

  // A wrapped buffer has lost its start, so nothing is decodable before a periodic sync.
  void BeginChunk(bool wrapped);
  void TraceOn(uint64_t address, uint32_t thread);
  void Spend(uint64_t cycles) { cycles_ += cycles; }
  // A branch or an ISB ran. `next` ran after it, and `after` is behind it in memory.
  void Waypoint(Kind kind, bool taken, uint64_t next, uint64_t after);
  // Call before running code that will not end in a waypoint.
  void PayContext();
  // The kernel is not traced, so this stops the trace too.
  void Exception(PacketWriter::ExceptionType type, uint64_t return_address);
  // These two come right after a waypoint.
  void Overflow();
  void TraceOff();

 private:
  void Sync();
  void PayAddress();
  void AddressWithContext();
  void Timestamp();
  void CountCycles();

  const TraceOptions options_;
  const uint64_t& clock_;
  PacketWriter packets_;
  std::deque<uint64_t> return_stack_;
  uint64_t range_start_ = 0;
  uint64_t atoms_since_timestamp_ = 0;
  uint64_t cycles_ = 0;       // Since the last count.
  bool has_counted_ = false;  // Since trace came on.
  uint32_t thread_ = 0;
  bool is_on_ = false;
  bool is_decodable_ = false;
  bool owes_address_ = false;
  bool owes_context_ = false;
  bool owes_sync_ = true;
  bool synced_in_chunk_ = false;
};

}  // namespace tracegen
