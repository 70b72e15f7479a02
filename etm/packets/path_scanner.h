// Reads the packets that make up nearly all of a trace, many times faster than PacketReader.
//
// A path starts where the one before it ends, and working out each length in turn would leave the
// CPU waiting. So vector instructions first find, for every byte, the shape that a path would have
// if it began there. Going from path to path is then one load. No branch depends on a packet's
// form, since a CPU cannot predict those: the shape selects the masks that build the atoms and the
// address.

#pragma once

#include <algorithm>
#include <array>

#include "etm/packets/packet_reader.h"

namespace etmprof {

class PathScanner {
 public:
  // Scan() reads paths that start within so many bytes, and so finds no more than so many.
  static constexpr size_t kStep = 1024;

  explicit PathScanner(Bytes bytes) : bytes_(bytes) {}

  // Calls `take(atoms, next)` for each run of atom packets, perhaps empty, that a plain address
  // packet follows. `atoms` is a word that holds the packets, or their Bytes if they are over six.
  // Moves the cursor past each path for which `take` returns true, and stops at anything else or
  // near the end. Returns true if it stopped only because it had made a whole step.
  template <class Take>
  [[gnu::always_inline]] bool Scan(PacketReader::Cursor& cursor, Take take) {
    if (cursor.offset + kLookahead >= bytes_.size()) return false;
    if (cursor.offset - first_ >= size_) MeasureFrom(cursor.offset);
    const uint8_t* const step = bytes_.data() + first_;
    const size_t size = size_;
    size_t at = cursor.offset - first_;
    // Each address goes in front of those before it, so that none need be moved.
    std::array<uint64_t, kStep + std::tuple_size_v<AddressHistory>> addresses;
    uint64_t* history = &addresses[kStep];
    std::ranges::copy(cursor.history, history);
    const auto finish_path = [&](auto atoms, const AddressForm& form, const uint8_t* payload) {
      const uint64_t next = form.Address(LoadUnaligned<uint64_t>(payload), history[form.age]);
      if (!take(atoms, RuntimeAddress{next})) return false;
      *--history = next;
      return true;
    };
    while (at < size) {
      if (const size_t length = lengths_[at]) [[likely]] {
        const Shape& shape = kShapes[shapes_[at]];
        if (!finish_path(LoadUnaligned<uint64_t>(step + at) & shape.atoms, shape.address,
                         step + at + shape.payload)) [[unlikely]]
          break;
        at += length;
      } else {
        const Bytes atoms = LongRunAt(first_ + at);
        const uint8_t* const header = atoms.data() + atoms.size();
        const AddressCode code = CodeOf(LoadUnaligned<uint16_t>(header));
        if (atoms.empty() || !code.size() || !finish_path(atoms, code.form(), header + 1)) break;
        at += atoms.size() + code.size();
      }
    }
    cursor = {first_ + at, {history[0], history[1], history[2]}};
    return at >= size;
  }

  // A shape's number has the count of atom packets in its high four bits. The low four have the
  // size of the address packet, or kRepeats plus the age of the address that it repeats.
  static constexpr uint8_t kAtom = 0x10, kRepeats = 13, kMostAtomPackets = 6;

 private:
  static constexpr size_t kLookahead = 16;

  struct alignas(64) Shape {
    AddressForm address;
    uint64_t atoms = 0;   // Their mask.
    uint8_t payload = 0;  // Where the address's is.
  };
  static const std::array<Shape, (kMostAtomPackets + 1) * kAtom> kShapes;

  void MeasureFrom(size_t offset);
  // Empty if it is short, or runs on to the end.
  [[gnu::cold, clang::preserve_most]] Bytes LongRunAt(size_t offset) const;

  const Bytes bytes_;
  size_t first_ = 0, size_ = 0;  // Of what is measured.
  std::array<uint8_t, kStep + kLookahead> shapes_;
  std::array<uint8_t, kStep> lengths_;  // 0 where no path of few atoms starts.
};

}  // namespace etmprof
