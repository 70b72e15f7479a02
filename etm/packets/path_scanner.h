// Reads the packets that make up nearly all of a trace, many times faster than PacketReader. The
// loop has no branch that depends on a packet's form, since a CPU cannot predict those: one word
// test finds the end of the atoms, and a table of masks builds the address.
#pragma once

#include "etm/packets/packet_reader.h"

namespace etmprof {

// ScanPaths() reads paths that start within so many bytes, and so finds no more than so many.
inline constexpr size_t kScanStep = 1024;

// Calls `take(atoms, next)` for each run of atom packets, perhaps empty, that a plain address
// packet follows. `atoms` is a word that holds the packets, or their Bytes if they are over six.
// Moves the cursor past each path for which `take` returns true, and stops at anything else or near
// the end. Returns true if it stopped only because it had made a whole step.
template <class Take>
[[gnu::always_inline]] bool ScanPaths(Bytes bytes, PacketReader::Cursor& cursor, Take take) {
  // For each byte, its top bit unless it is an atom packet: those have both top bits set.
  const auto non_atoms = [](uint64_t word) { return ~(word & word << 1) & 0x8080808080808080; };
  constexpr size_t kLookahead = 2 * sizeof(uint64_t);
  if (cursor.offset + kLookahead >= bytes.size()) return false;
  const uint8_t* const end = bytes.data() + bytes.size() - kLookahead;
  const uint8_t* start = bytes.data() + cursor.offset;
  const uint8_t* const step_end = start + std::min<size_t>(kScanStep, end - start);
  // Each address goes in front of those before it, so that none need be moved.
  std::array<uint64_t, kScanStep + std::tuple_size_v<AddressHistory>> addresses;
  uint64_t* history = &addresses[kScanStep];
  std::ranges::copy(cursor.history, history);

  const auto finish_path = [&](auto atoms, const uint8_t* header, uint64_t first_bytes) {
    const AddressCode code = CodeOf(first_bytes);
    if (!code.size()) return false;
    const AddressForm& form = code.form();
    const uint64_t next = form.Address(LoadUnaligned<uint64_t>(header + 1), history[form.age]);
    if (!take(atoms, RuntimeAddress{next})) return false;
    *--history = next;
    start = header + code.size();
    return true;
  };

  while (start < step_end) {
    const auto word = LoadUnaligned<uint64_t>(start);
    // The word must hold the first two bytes of the address packet too.
    if (const uint64_t others = non_atoms(word) & UINT64_MAX >> 8) [[likely]] {
      const unsigned bits = std::countr_zero(others) - 7;
      const uint64_t atoms = word & (others ^ (others - 1)) >> 8;
      if (!finish_path(atoms, start + bits / 8, word >> bits)) [[unlikely]]
        break;
    } else {
      const uint8_t* at = start;
      while (at < end && !non_atoms(LoadUnaligned<uint64_t>(at))) at += sizeof word;
      if (at >= end) break;
      at += std::countr_zero(non_atoms(LoadUnaligned<uint64_t>(at))) / 8;
      if (!finish_path(Bytes(start, at), at, LoadUnaligned<uint16_t>(at))) break;
    }
  }
  cursor = {static_cast<size_t>(start - bytes.data()), {history[0], history[1], history[2]}};
  return start >= step_end;
}

}  // namespace etmprof
