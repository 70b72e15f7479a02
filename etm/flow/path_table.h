#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <string>

#include "etm/flow/dense_table.h"
#include "io/bytes.h"

namespace etmprof {

// Counts how often each path occurs, so that it need be walked only once.
class PathTable {
 public:
  struct Key {
    uint64_t atoms;  // Up to eight atom packets as they were in the trace, or from Intern().
    uint64_t start;
    uint64_t next;
    uint64_t tag;  // The caller's own.

    bool operator==(const Key& other) const {
      return ((atoms ^ other.atoms) | (start ^ other.start) | (next ^ other.next) |
              (tag ^ other.tag)) == 0;
    }
    uint64_t Hash() const {
      return std::rotl(
          (atoms + tag) * 0x9e3779b97f4a7c15 + (start ^ std::rotl(next, 28)) * 0xd6e8feb86659fd93,
          24);
    }
  };
  using Sink = std::function<void(const Key& key, Bytes atom_packets, uint64_t count)>;

  explicit PathTable(Sink sink, size_t max_paths = 340000)
      : sink_(std::move(sink)), max_paths_(max_paths) {}

  // Keys wait in a batch while their memory is fetched.
  [[gnu::always_inline]] void Add(const Key& key) {
    const uint64_t hash = key.Hash();
    table_.PrefetchSlot(hash);
    batch_[batched_] = {key, hash};
    if (++batched_ == batch_.size()) [[unlikely]] {
      CountBatch();
      if (table_.entries().size() > max_paths_) Drain();
    }
  }

  // What stands in a key for a longer run of atom packets, in the next Add() only.
  uint64_t Intern(Bytes atom_packets);

  // Hands the counts to the sink and starts afresh, as also happens when the table is full.
  void Drain();

 private:
  struct Entry {
    Key key;
    uint64_t count;
  };

  void CountBatch();

  const Sink sink_;
  const size_t max_paths_;
  DenseTable<Entry> table_;
  std::array<std::pair<Key, uint64_t>, 128> batch_;  // With their hashes.
  uint32_t batched_ = 0;
  absl::flat_hash_map<std::string, uint64_t> interned_;
};

}  // namespace etmprof
