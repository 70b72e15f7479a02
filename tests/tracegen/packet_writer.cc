#include "tests/tracegen/packet_writer.h"

#include <algorithm>
#include <bit>

namespace tracegen {

void PacketWriter::PutLittleEndian(uint64_t value, int size) {
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
  since_sync += size;
}

void PacketWriter::Put(std::initializer_list<uint8_t> packet) {
  Flush();
  for (const uint8_t byte : packet) PutLittleEndian(byte, 1);
}

void PacketWriter::Atom(bool taken) {
  atoms_ |= uint32_t{taken} << atom_count_;
  if (++atom_count_ == 24) PutAtomPacket();
}

void PacketWriter::Flush() {
  while (atom_count_) PutAtomPacket();
}

// The longest packet that fits the oldest waiting atoms.
void PacketWriter::PutAtomPacket() {
  struct Fixed {
    uint32_t pattern;
    int count;
    uint8_t header;
  };
  static constexpr std::array<Fixed, 8> kFixed = {{{0x1e, 5, 0xf5},
                                                   {0x00, 5, 0xd5},
                                                   {0x0a, 5, 0xd6},
                                                   {0x15, 5, 0xd7},
                                                   {0xe, 4, 0xdc},
                                                   {0x0, 4, 0xdd},
                                                   {0xa, 4, 0xde},
                                                   {0x5, 4, 0xdf}}};
  const auto put = [this](uint32_t header, int count) {
    PutLittleEndian(header, 1);
    atoms_ >>= count;
    atom_count_ -= count;
  };
  const int taken = std::countr_one(atoms_);
  if (taken >= 3 && taken < atom_count_) return put(0xe0 | (taken - 3), taken + 1);
  if (taken >= 5) return put(0xc0 | (taken - 4), taken);
  for (const auto& [pattern, count, header] : kFixed) {
    if (atom_count_ >= count && (atoms_ & ((1 << count) - 1)) == pattern) return put(header, count);
  }
  if (atom_count_ >= 3) return put(0xf8 | (atoms_ & 7), 3);
  put((atom_count_ == 2 ? 0xd8 : 0xf6) | atoms_, atom_count_);
}

void PacketWriter::Sync() {
  Flush();
  since_sync = 0;
  Put({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80});
  if (cycle_threshold) {
    Put({0x01, 0x09, 0x01, cycle_threshold});
  } else {
    is_ete_ ? Put({0x01, 0x00}) : Put({0x01, 0x01, 0x00});
  }
  history_ = {};
  last_time_ = 0;
}

// Bit 0 of an address marks Thumb code, whose packets have the next header.
void PacketWriter::PutLongAddress(uint8_t header, uint64_t address, int size) {
  const bool is_thumb = address & 1;
  Put({static_cast<uint8_t>(header + is_thumb)});
  PutLittleEndian(is_thumb
                      ? (address >> 1 & 0x7f) | (address & ~0xffULL)
                      : (address >> 2 & 0x7f) | (address >> 9 & 0x7f) << 8 | (address & ~0xffffULL),
                  size);
}

void PacketWriter::Address(uint64_t address) {
  const uint64_t changed = address ^ history_[0];
  const auto match = static_cast<uint8_t>(std::ranges::find(history_, address) - history_.begin());
  const uint8_t low = address >> 2 & 0x7f;
  if (match < history_.size()) {
    Put({static_cast<uint8_t>(0x90 + match)});
  } else if (changed >> 32) {
    PutLongAddress(0x9d, address, 8);
  } else if (changed >> 17 || ((address | history_[0]) & 1)) {
    PutLongAddress(0x9a, address, 4);
  } else if (changed >> 9) {
    Put({0x95, static_cast<uint8_t>(low | 0x80), static_cast<uint8_t>(address >> 9)});
  } else {
    Put({0x95, low});
  }
  Remember(address);
}

void PacketWriter::AddressWithContext(uint64_t address, GuestContext context) {
  constexpr uint8_t kAarch64 = 0x10, kNonSecure = 0x20, kHasVmid = 0x40, kHasContextId = 0x80;
  PutLongAddress(0x85, address, 8);
  const uint8_t id = context.thread == 0 ? 0 : thread_in_vmid_ ? kHasVmid : kHasContextId;
  PutLittleEndian(context.exception_level | (context.is_aarch64 ? kAarch64 : 0) | kNonSecure | id,
                  1);
  if (id) PutLittleEndian(context.thread, 4);
  Remember(address);
}

void PacketWriter::Exception(ExceptionType type, uint64_t address, bool at_branch_target) {
  Put({0x06, static_cast<uint8_t>(type << 1 | (at_branch_target ? 0x40 : 0x01))});
  Address(address);
}

// Sends as many low groups of seven bits as have changed; after a sync, all of them.
void PacketWriter::Timestamp(uint64_t time) {
  if (is_ete_) Put({0x88});
  Put({0x02});
  const uint64_t changed = last_time_ ? time ^ last_time_ : ~0ULL;
  for (int shift = 0; shift == 0 || (shift < 63 && changed >> shift); shift += 7) {
    PutLittleEndian(
        shift == 56 ? time >> 56 : (time >> shift & 0x7f) | (changed >> (shift + 7) ? 0x80 : 0), 1);
  }
  last_time_ = time;
}

// `cycles` is the count above the threshold.
void PacketWriter::CycleCount(uint64_t cycles) {
  if (cycles < 4) return Put({static_cast<uint8_t>(0x10 | cycles)});
  if (cycles < 16) return Put({0x0c, static_cast<uint8_t>(cycles)});
  Put({0x0e, static_cast<uint8_t>(cycles | 0x80), static_cast<uint8_t>(cycles >> 7 & 0x7f)});
}

}  // namespace tracegen
