// Reads the packets that make up nearly all of a trace, many times faster than PacketReader. The
// loop has no branch that depends on a packet's form, since a CPU cannot predict those: one word
// test finds the end of the atoms, and a table of masks builds the address.
#pragma once

#include "etm/packets/packet_reader.h"

namespace etmprof {

// Calls `take(atoms, word, next)` for each run of atom packets, perhaps empty, that a plain address
// packet follows. `word` holds the packets too, if there are fewer than eight. Moves the cursor
// past each path for which `take` returns true, and stops at anything else or near the end.
template <class Take>
void ScanPaths(Bytes bytes, PacketReader::Cursor& cursor, Take take) {
  // For each byte, its top bit unless it is an atom packet: those have both top bits set.
  const auto non_atoms = [](uint64_t word) { return ~(word & word << 1) & 0x8080808080808080; };
  constexpr size_t kLookahead = 2 * sizeof(uint64_t);
  if (bytes.size() <= kLookahead) return;
  const uint8_t* const end = bytes.data() + bytes.size() - kLookahead;
  const uint8_t* start = bytes.data() + cursor.offset;
  // A ring, since shifting an array would stall the next turn's read of it.
  std::array<uint64_t, 4> ring = {cursor.history[0], cursor.history[1], cursor.history[2]};
  size_t newest = 0;
  const auto history = [&](size_t age) -> uint64_t& { return ring[(newest + age) % ring.size()]; };

  while (start < end) {
    const auto word = LoadUnaligned<uint64_t>(start);
    const uint8_t* at = start;
    uint64_t others = non_atoms(word);
    if (!others) [[unlikely]] {
      while (!others && (at += sizeof word) < end) others = non_atoms(LoadUnaligned<uint64_t>(at));
      if (!others) break;
    }
    at += std::countr_zero(others) / 8;

    const auto payload = LoadUnaligned<uint64_t>(at + 1);
    const AddressForm& form = FormOf(*at, payload);
    if (!form.size) [[unlikely]]
      break;
    const uint64_t next = form.Address(payload, history(form.age));
    const uint64_t before_header = ((others & -others) >> 7) - 1;
    if (!take(Bytes(start, at), word & before_header, RuntimeAddress{next})) [[unlikely]]
      break;
    --newest;
    history(0) = next;
    start = at + form.size;
  }
  cursor = {static_cast<size_t>(start - bytes.data()), {history(0), history(1), history(2)}};
}

}  // namespace etmprof
