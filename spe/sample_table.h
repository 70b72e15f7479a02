#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace etmprof {

// Counts samples by their branch. They come in no order, so each would wait for memory. Instead its
// slot is fetched while the rest of a batch is read.
class SampleTable {
 public:
  // Between addresses in binaries' sections. It is three words, to be quick to hash and compare.
  struct Edge {
    uint64_t from, to;
    uint64_t from_binary : 31, to_binary : 31;  // Numbers of the caller's choice.
    uint64_t is_taken : 1, is_mispredicted : 1;
  };
  struct alignas(32) Row {
    Edge edge{};
    uint64_t samples = 0;
  };

  void Add(const Edge& edge) {
    const uint64_t hash = HashOf(edge);
    __builtin_prefetch(&slots_[hash >> shift_]);
    batch_[waiting_] = {edge, hash};
    if (++waiting_ == batch_.size()) CountBatch();
  }
  std::vector<Row> Take();

 private:
  using Words = std::array<uint64_t, 3>;
  struct Waiting {
    Edge edge;
    uint64_t hash;
  };

  static uint64_t HashOf(const Edge& edge) {
    const auto [from, to, rest] = std::bit_cast<Words>(edge);
    return (from + rest) * 0x9e3779b97f4a7c15 + to * 0xd6e8feb86659fd93;
  }
  // The edge's row, or the empty one where it belongs.
  Row& SlotFor(const Edge& edge, uint64_t hash);
  void CountBatch();
  void Grow();

  std::vector<Row> slots_ = std::vector<Row>(1024);
  int shift_ = 54;
  size_t size_ = 0, waiting_ = 0;
  std::array<Waiting, 128> batch_{};
};

}  // namespace etmprof
