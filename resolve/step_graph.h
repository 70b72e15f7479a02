#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "resolve/block_graph.h"

namespace etmprof {

// For walking in order, which a return stack needs: what the next three atoms do from some place in
// any binary. A step is worked out from the blocks once, and after that costs one load.
class StepGraph {
 public:
  using Node = uint32_t;
  static constexpr Node kNowhere = 0;    // No step leads on from it.
  static constexpr uint32_t kAtoms = 3;  // So that a node's steps fill one cache line.

  // It ends early with an indirect branch, or before a second call.
  struct Step {
    Node next = kNowhere;         // Unless it ends with an indirect branch.
    Node pushed : 24 = kNowhere;  // Where its call, if it has one, returns to.
    uint32_t atoms : 3 = 0;       // 0 if the first does not fit, or leaves the code.
    bool is_indirect : 1 = false;
    bool calls_indirectly : 1 = false;
    bool is_known : 1 = false;
  };

  StepGraph() { Add({}); }

  Node NodeAt(BlockGraph& blocks, uint64_t start);
  // Differs from its runtime address by the same amount throughout a binary.
  uint64_t AddressOf(Node node) const { return addresses_[node]; }

  uint64_t StartOf(Node node) const { return places_[node].second; }
  void Prefetch(Node node) const { __builtin_prefetch(&steps_[node << kAtoms]); }
  Step StepFrom(Node node, uint64_t atoms) {
    const size_t index = node << kAtoms | atoms % (1 << kAtoms);
    return steps_[index].atoms ? steps_[index] : Learn(index);
  }

 private:
  using Place = std::pair<BlockGraph*, uint64_t>;

  void Add(Place place);
  [[gnu::cold]] Step Learn(size_t index);

  absl::flat_hash_map<Place, Node> nodes_;
  std::vector<Place> places_;
  std::vector<uint64_t> addresses_;
  std::vector<Step> steps_;
};

}  // namespace etmprof
