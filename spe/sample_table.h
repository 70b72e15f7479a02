#pragma once

#include <array>
#include <vector>

#include "branchlist/branch_list.h"
#include "recording/traced_binary.h"

namespace etmprof {

// Counts samples by their branch. They come in no order, so each would wait for memory. Instead its
// slot is fetched while the next few are read.
class SampleTable {
 public:
  // Between addresses in binaries' sections. A binary is null where none is known.
  struct Edge {
    const TracedBinary *from_binary = nullptr, *to_binary = nullptr;
    SampledBranch branch{};

    bool operator==(const Edge&) const = default;
  };
  struct alignas(64) Row {
    Edge edge;
    uint64_t samples = 0, executions = 0;
  };

  void Add(const Edge& edge, uint64_t interval) {
    __builtin_prefetch(&slots_[HomeOf(edge)]);
    Row& oldest = waiting_[next_++ % waiting_.size()];
    if (oldest.samples) Put(oldest);
    oldest = {edge, 1, interval};
  }
  std::vector<Row> Take();

 private:
  size_t HomeOf(const Edge& edge) const {
    const uint64_t binary = reinterpret_cast<uintptr_t>(edge.from_binary);
    return ((edge.branch.from + binary) * 0x9e3779b97f4a7c15 +
            edge.branch.to * 0xd6e8feb86659fd93) >>
           shift_;
  }
  void Put(const Row& row);

  std::vector<Row> slots_ = std::vector<Row>(16);
  int shift_ = 60;
  size_t size_ = 0, next_ = 0;
  std::array<Row, 16> waiting_;
};

}  // namespace etmprof
