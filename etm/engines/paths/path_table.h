#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <string>
#include <utility>

#include "etm/engines/paths/code_ids.h"
#include "io/bytes.h"

namespace etmprof {

// Counts how often each path occurs, so that it need be walked only once. A library's hash table
// cannot be asked for many keys at a time, and waiting for memory is most of this one's work.
class PathTable {
 public:
  struct Key {
    uint64_t atoms;  // From WordFor().
    CodeId start;
    CodeId next;

    // Its high bits are the best.
    uint64_t Hash() const {
      return (atoms * 0x9e3779b97f4a7c15 + (start | uint64_t{next} << 32)) * 0xd6e8feb86659fd93;
    }
  };
  using Sink = std::function<void(const Key& key, Bytes atom_packets, uint64_t count)>;

  explicit PathTable(Sink sink, size_t max_paths = 250000)
      : sink_(std::move(sink)), max_paths_(max_paths) {}

  // Longer paths come from loops over data, and hardly ever repeat.
  static bool IsWorthCounting(Bytes atom_packets) { return atom_packets.size() <= 64; }
  static bool IsWorthCounting(uint64_t) { return true; }

  // What stands for atom packets in a key, until the next Count() has returned. Up to six stand
  // for themselves.
  [[gnu::cold, clang::preserve_most]] uint64_t WordFor(Bytes atom_packets);
  static uint64_t WordFor(uint64_t atom_packets) { return atom_packets; }

  // What stands for the low `count` bits as atoms. The sink gets no packets for such a key.
  static constexpr uint32_t kMostPackedAtoms = 40;
  static uint64_t PackedWord(uint64_t bits, uint32_t count) {
    return (bits & ((uint64_t{1} << count) - 1)) << 8 | kPackedMark | count;
  }
  // The bits and their count, which is 0 for any other kind of word.
  static std::pair<uint64_t, uint32_t> Unpacked(uint64_t word) {
    return {word >> 8, IsPacked(word) ? word % kPackedMark : 0};
  }

  // The packets of a word that stands for itself. They lie in the word.
  static Bytes PacketsIn(const uint64_t& word) {
    return {reinterpret_cast<const uint8_t*>(&word),
            IsPacked(word) ? 0 : size_t(std::bit_width(word) / 8)};
  }

  static constexpr size_t kMostKeysAtOnce = 1024;
  void Count(std::span<const Key> keys);

  // Hands the counts to the sink and starts afresh, as also happens when the table is full.
  void Drain();

 private:
  // A word's first byte tells its kind: an atom packet has both top bits set.
  static constexpr uint64_t kLongRunMark = 1, kPackedMark = 0x40;
  static bool IsPacked(uint64_t word) { return (word & 0xc0) == kPackedMark; }

  // A key, with a short count in the bits that its atoms leave. Four slots fill a cache line.
  struct Slot {
    static constexpr uint64_t kOne = uint64_t{1} << 48;

    uint64_t atoms_and_count = 0;
    uint64_t ends = 0;  // 0 in a free slot.

    static Slot For(const Key& key) { return std::bit_cast<Slot>(key); }
    Key key() const { return std::bit_cast<Key>(Slot{atoms_and_count % kOne, ends}); }
    uint64_t count() const { return atoms_and_count / kOne; }
    bool Holds(const Slot& key) const {
      return ((atoms_and_count ^ key.atoms_and_count) << 16 | (ends ^ key.ends)) == 0;
    }
  };

  size_t HomeOf(const Key& key) const { return key.Hash() >> shift_; }
  // The key's slot, from its home on, which it is given if it has none.
  Slot& Claim(const Key& key, size_t at);
  void Reserve(size_t paths);
  std::vector<Slot> TakeSlots();

  const Sink sink_;
  const size_t max_paths_;
  std::vector<Slot> slots_;
  int shift_ = 0;
  std::vector<uint32_t> used_slots_;
  std::vector<Key> carries_;  // One for each time that a count wrapped.
  absl::flat_hash_map<std::string, uint64_t> long_runs_;
};

}  // namespace etmprof
