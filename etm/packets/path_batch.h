#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "etm/packets/packet_reader.h"
#include "io/address.h"
#include "io/bytes.h"

namespace etmprof {

// A stretch of trace as one string of atoms, and the addresses that cut it. Timestamps and cycle
// counts split a path's atoms into other packets each time that it runs, and this steps over them.
class PathBatch {
 public:
  static constexpr size_t kMostBytes = 8192;

  // Reads from the cursor up to any other kind of packet. True if it stopped only for being full.
  bool Scan(const TraceUnit& unit, Bytes bytes, PacketReader::Cursor& cursor);

  size_t addresses() const { return count_; }
  RuntimeAddress address(size_t i) const { return {addresses_[kHistory + i]}; }
  // These two also take addresses(), for what follows the last one.
  uint32_t AtomsBefore(size_t i) const { return cuts_[i].atoms; }
  size_t LastAtomOffset(size_t i) const;
  // The address as PacketReader would have given it.
  Packet PacketOf(size_t i) const;

  // At least 57 atoms from that one on. Those past the end are arbitrary.
  uint64_t AtomsFrom(uint32_t first) const {
    return LoadUnaligned<uint64_t>(&atoms_[first / 8]) >> first % 8;
  }
  // In how many places it stepped over timestamps, their markers or cycle counts.
  size_t timing_packets() const { return timing_packets_; }
  struct Timing {
    uint32_t atoms;   // Those before it.
    uint16_t offset;  // From the batch's start.
    uint8_t header;

    bool is_timestamp() const { return header < 0x04; }
    bool is_marker() const { return header == 0x88; }
  };
  std::span<const Timing> FindTimings();
  size_t OffsetOf(const Timing& timing) const { return first_offset_ + timing.offset; }

 private:
  static constexpr size_t kHistory = std::tuple_size_v<AddressHistory>, kBlock = 256;

  struct Cut {
    uint32_t atoms, offset;
  };

  size_t FindCuts(bool cycle_counts_commit, Bytes bytes);

  const uint8_t* first_ = nullptr;
  size_t first_offset_ = 0, size_ = 0, count_ = 0, timing_packets_ = 0;
  std::array<uint8_t, kMostBytes + kBlock> sizes_{};  // Of a packet that starts at each byte.
  std::array<Timing, kMostBytes + 8> timings_{};
  std::array<Cut, kMostBytes + 1> cuts_{};
  std::array<uint64_t, kHistory + kMostBytes + 1> addresses_{};
  std::array<uint8_t, 3 * kMostBytes + sizeof(uint64_t)> atoms_{};  // A packet has up to 24.
};

}  // namespace etmprof
