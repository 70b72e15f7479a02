#pragma once

#include "etm/packets/packet.h"
#include "etm/packets/tables.h"
#include "etm/packets/trace_unit.h"
#include "io/bytes.h"

namespace etmprof {

// Eleven zeros and 0x80, which no other packets can spell. Reading can start only here.
inline constexpr std::string_view kAsyncPacket("\0\0\0\0\0\0\0\0\0\0\0\x80", 12);

// Reads the packets of one ETMv4 or ETE stream that has paths (see TraceUnit::WhyNoPaths).
class PacketReader {
 public:
  // Where the reader is. The fast engine's inner loop moves it directly.
  struct Cursor {
    size_t offset = 0;
    AddressHistory history{};
  };

  PacketReader(const TraceUnit& unit, Bytes bytes) : unit_(unit), bytes_(bytes) {}

  bool done() const { return cursor_.offset >= bytes_.size(); }
  Cursor& cursor() { return cursor_; }

  // Must not be called when done.
  Packet Next();

 private:
  // Past the end these read zeros, and Next() notices afterwards.
  uint8_t Byte() { return Fixed(1); }
  uint64_t Fixed(size_t size);
  uint64_t Continued(int max_bytes);

  Packet::Type SkipToAsync();
  Packet::Type Parse(Packet& packet);
  Packet::Type ParseEte(uint8_t header, Packet& packet);
  Packet::Type ParseExtension();
  Packet::Type ParseTraceInfo();
  Packet::Type ParseException(Packet& packet);
  void ParseAddress(uint8_t aligned_header, bool is_thumb, Packet& packet);
  void ParseTimestamp(Packet& packet);
  Context ParseContext();

  const TraceUnit unit_;
  const Bytes bytes_;
  Cursor cursor_;
  bool synced_ = false;
  uint64_t timestamp_ = 0;
};

}  // namespace etmprof
