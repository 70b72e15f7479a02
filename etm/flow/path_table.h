#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <string>
#include <vector>

#include "branchlist/path.h"

namespace etmprof {

// Counts how often each path occurs, so that it need be walked only once. This is the innermost
// data structure of the decoder, which is why it is not a library's hash map: a key is a fixed 28
// bytes, and keys wait in a batch while their slots are fetched from memory.
class PathTable {
 public:
  struct Key {
    uint64_t atoms;  // Up to seven atom packets as they were in the trace, or from Intern().
    uint64_t start;
    uint64_t next;
    uint32_t tag;  // The caller's own.

    bool operator==(const Key&) const = default;
  };
  using Sink = std::function<void(const Key& key, Bytes atom_packets, uint64_t count)>;

  // `sink` gets the counts whenever the table is full, and at Drain().
  explicit PathTable(Sink sink, size_t max_slots = size_t{1} << 20);

  void Add(const Key& key) {
    const uint64_t hash = Hash(key);
    __builtin_prefetch(&slots_[hash & mask_], 1);
    batch_[batched_] = {key.atoms, key.start, key.next, key.tag, static_cast<uint32_t>(hash)};
    if (++batched_ == batch_.size()) InsertBatch();
  }

  // What stands in a key for a longer run of atom packets. Good for the next Add() only.
  uint64_t Intern(Bytes atom_packets);

  void Drain();

 private:
  struct alignas(32) Slot {
    uint64_t atoms, start, next;
    uint32_t tag;
    uint32_t count;  // 0 in a free slot. In the batch, the hash instead.

    Key key() const { return {atoms, start, next, tag}; }
  };

  static uint64_t Hash(const Key& key) {
    const __uint128_t product = static_cast<__uint128_t>(key.atoms ^ key.tag ^ 0x9e3779b97f4a7c15) *
                                (key.start ^ std::rotl(key.next, 32) ^ 0xd6e8feb86659fd93);
    return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  }

  void InsertBatch();
  void Insert();
  void Grow();

  const Sink sink_;
  const size_t max_slots_;
  std::vector<Slot> slots_;
  size_t mask_;
  size_t used_ = 0;
  uint64_t added_ = 0;
  std::array<Slot, 64> batch_{};
  size_t batched_ = 0;
  absl::flat_hash_map<std::string, uint64_t> interned_;
};

}  // namespace etmprof
