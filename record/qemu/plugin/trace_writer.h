// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
//
// Writes the packets that an ETMv4 trace unit would: Arm IHI 0064, "Descriptions of Trace
// Protocols". It holds nothing back. The last atom packet is rewritten in place as more atoms join
// it.
#pragma once

#include <cstring>
#include <utility>

#include "record/qemu/plugin/channel.h"

namespace etmprof::qemu {

// The header of the one packet that has those atoms, oldest first, or 0.
constexpr uint8_t AtomHeader(uint32_t atoms, uint32_t count) {
  if (count <= 3) return count == 1 ? 0xf6 | atoms : count == 2 ? 0xd8 | atoms : 0xf8 | atoms;
  const uint32_t leading = (1U << (count - 1)) - 1;
  if (count <= 24 && (atoms & leading) == leading)
    return (atoms == leading ? 0xe0 : 0xc0) | (count - 4);
  constexpr std::array<uint32_t, 4> kFours = {0xe, 0x0, 0xa, 0x5},
                                    kFives = {0x1e, 0x00, 0x0a, 0x15};
  for (uint32_t i = 0; i < 4; ++i) {
    if (count == 4 && atoms == kFours[i]) return 0xdc + i;
    if (count == 5 && atoms == kFives[i]) return i ? 0xd4 + i : 0xf5;
  }
  return 0;
}

// By an atom packet's header and the next atom: the packet that has both, or 0.
inline constexpr auto kLongerPackets = [] {
  std::array<std::array<uint8_t, 2>, 256> longer{};
  const auto grow = [&](const auto& self, uint32_t atoms, uint32_t count) -> void {
    for (uint32_t atom = 0; atom < 2; ++atom) {
      const uint32_t more = atoms | atom << count;
      longer[AtomHeader(atoms, count)][atom] = AtomHeader(more, count + 1);
      if (AtomHeader(more, count + 1)) self(self, more, count + 1);
    }
  };
  grow(grow, 0, 1);
  grow(grow, 1, 1);
  return longer;
}();

class TraceWriter {
 public:
  enum Exception : uint8_t { kCall = 2, kInterrupt = 14 };

  Slot* slot = nullptr;

  bool is_full() const { return size_ > sizeof(Slot::trace) - 1024; }
  // After the recorder has taken the trace, which must be off.
  void Restart() { Commit(0); }

  void Atom(bool taken) {
    const uint8_t longer = kLongerPackets[last_atoms_][taken];
    const uint32_t at = size_ - (longer != 0);
    slot->trace[at] = last_atoms_ = longer ? longer : 0xf6 | taken;
    Commit(at + 1);
  }

  void Address(uint64_t address) {
    const uint64_t changed = address ^ std::exchange(last_address_, address);
    if (changed >> 32) return LongAddress(0x9d, address);
    const uint64_t low = address >> 2 & 0x7f;
    const bool is_near = changed >> 17 == 0;
    Put(is_near ? 0x8095 | low << 8 | (address >> 9 & 0xff) << 16 : 0x9a | Groups(address) << 8,
        is_near ? 3 : 5);
  }

  void TraceOn(uint64_t address) {
    constexpr uint8_t kNonSecureAarch64 = 0x30;
    Resynchronise();
    LongAddress(0x85, address);
    Put(kNonSecureAarch64, 1);
  }

  // The trace is then off.
  void TakeException(Exception type, uint64_t return_address) {
    Put(0x0106 | type << 9, 2);
    Address(return_address);
  }

  // A branch whose place is not known, which the decoder counts as lost. The trace must be off.
  void LostBranch() {
    Resynchronise();
    Atom(true);
  }

 private:
  static uint64_t Groups(uint64_t address) {
    return (address >> 2 & 0x7f) | (address >> 9 & 0x7f) << 8 | (address & ~0xffffULL);
  }

  void Resynchronise() {
    if (size_ == 0) {
      Put(0, 8);
      Put(0x00'01'01'80'00'00'00, 7);  // The end of an A-sync, and a Trace Info.
    }
    Put(0x04, 1);
  }

  void LongAddress(uint8_t header, uint64_t address) {
    Put(header, 1);
    Put(Groups(last_address_ = address), 8);
  }

  void Put(uint64_t bytes, uint32_t count) {
    std::memcpy(&slot->trace[size_], &bytes, sizeof bytes);
    last_atoms_ = 0;
    Commit(size_ + count);
  }

  void Commit(uint32_t size) { slot->trace_size.store(size_ = size, std::memory_order_release); }

  uint32_t size_ = 0;
  uint8_t last_atoms_ = 0;  // The last packet, if it has atoms.
  uint64_t last_address_ = 0;
};

}  // namespace etmprof::qemu
