#pragma once

#include <algorithm>

#include "etm/packets/packet.h"
#include "etm/packets/tables.h"
#include "io/bytes.h"
#include "recording/coresight/trace_unit.h"

namespace etmprof {

// Eleven zeros and 0x80, which no other packets can spell. Reading can start only here.
inline constexpr std::string_view kAsyncPacket("\0\0\0\0\0\0\0\0\0\0\0\x80", 12);

// Reads the packets of one ETMv4 or ETE stream that has paths (see TraceUnit::WhyNoPaths).
// They are in the ETMv4 Architecture Specification (Arm IHI 0064), "Descriptions of Trace
// Protocols", and in the Arm ARM (DDI 0487), "ETE Protocol Descriptions".
class PacketReader {
 public:
  // Where the reader is. PathScanner moves it too.
  struct Cursor {
    size_t offset = 0;
    AddressHistory history{};
  };

  PacketReader(const TraceUnit& unit, Bytes bytes) : unit_(unit), bytes_(bytes) {}

  bool done() const { return cursor_.offset >= bytes_.size(); }
  Cursor& cursor() { return cursor_; }

  // Takes the atom packets that come next, if any. Only for a reader that is synchronised.
  Bytes NextAtoms() {
    const Bytes rest = bytes_.subspan(cursor_.offset);
    const auto end =
        std::ranges::find_if(rest, [](uint8_t byte) { return byte < kFirstAtomHeader; });
    cursor_.offset += end - rest.begin();
    return {rest.begin(), end};
  }

  // Must not be called when done.
  Packet Next();
  // These read one that the cursor was moved past.
  uint64_t TimestampAt(size_t offset);
  std::optional<uint32_t> CycleCountAt(size_t offset);

 private:
  // Past the end these read zeros, and Next() notices afterwards.
  uint8_t Byte() { return Fixed(1); }
  uint64_t Fixed(size_t size);
  uint64_t Continued(int max_bytes);

  Packet::Type SkipToAsync();
  Packet::Type Parse(Packet& packet);
  Packet::Type ParseEte(uint8_t header, Packet& packet);
  Packet::Type ParseExtension();
  Packet::Type ParseTraceInfo(Packet& packet);
  Packet::Type ParseException(Packet& packet);
  void ParseAddress(uint8_t aligned_header, bool is_thumb, Packet& packet);
  uint64_t ParseTimestamp();
  std::optional<uint32_t> ParseCycleCount(uint8_t header);
  Context ParseContext();
  void Remember(uint64_t address) {
    cursor_.history = {address, cursor_.history[0], cursor_.history[1]};
  }

  const TraceUnit unit_;
  const Bytes bytes_;
  Cursor cursor_;
  bool synced_ = false;
  bool is_overlong_ = false;  // A field of this packet goes on past its longest form.
  uint64_t timestamp_ = 0;
  uint32_t cycle_threshold_ = 0;
};

}  // namespace etmprof
