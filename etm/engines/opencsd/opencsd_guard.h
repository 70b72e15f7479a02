// OpenCSD's ETMv4 decoder trusts the order of packets, and some orders that only damage makes crash
// it: an exception that is committed before its address has come, and in versions before 1.4.2 a
// misprediction with no atom to correct. So each packet is checked before the decoder gets it.
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include <deque>

#include "etm/packets/packet.h"
#include "recording/coresight/trace_unit.h"

namespace etmprof {

class OpenCsdGuard {
 public:
  explicit OpenCsdGuard(const TraceUnit& unit) : unit_(unit) {}

  // Whether the decoder may have the next packet. If not, it must be reset.
  bool Admits(const ocsd_etmv4_i_pkt& packet, Packet::Type type);
  // The decoder has forgotten what it held, and waits for a sync point.
  void Reset();

 private:
  // Commits and cancellations count the last two kinds.
  enum Element : uint8_t { kAddress, kRemark, kAtom, kStep };

  bool Follow(const ocsd_etmv4_i_pkt& packet, Packet::Type type);
  void Hold(Element element, uint32_t count = 1);
  void Commit(int64_t count);
  void Cancel(int64_t count);
  bool CanMispredict();

  const TraceUnit& unit_;
  enum { kUnsynced, kAwaitsInfo, kSynced } state_ = kUnsynced;
  bool last_was_async_ = false;
  bool awaits_address_ = false;
  std::deque<Element> held_;  // What the decoder has not yet committed, oldest first.
  int64_t depth_ = 0;
};

}  // namespace etmprof
