#pragma once

#include "etm/packets/packet_reader.h"

namespace etmprof {

// A run of atom packets, perhaps empty, and the plain address packet after it.
struct ScannedPath {
  uint64_t next;    // The address.
  uint64_t prefix;  // The first eight bytes, atoms or not.
  size_t offset;
  size_t atom_bytes;
};

// Reads the packets that make up nearly all of a trace, many times faster than PacketReader.
class PathScanner {
 public:
  // Moves the cursor past a batch of paths, and stops early at any other packet or near the end.
  std::span<const ScannedPath> Scan(Bytes bytes, PacketReader::Cursor& cursor);

 private:
  static constexpr size_t kHistory = std::tuple_size_v<AddressHistory>;
  // The addresses before a path are its history, so the batch starts with three from before it.
  std::array<ScannedPath, kHistory + 256> paths_{};
};

}  // namespace etmprof
