#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "calls/call_listener.h"

namespace etmprof {

// The callees of two calls of one function, in one tree.
class CallComparison {
 public:
  enum Side : uint8_t { kSlowest, kMedian };
  struct Share {
    Cost cost{};  // With its callees.
    uint64_t calls = 0;
  };
  struct Node {
    uint32_t parent;  // It comes earlier. The first is its own.
    FunctionId function;
    std::array<Share, 2> sides;

    int64_t Excess(Unit unit) const {
      return static_cast<int64_t>(sides[kSlowest].cost[unit] - sides[kMedian].cost[unit]);
    }
  };

  // Takes one of the two.
  class Listener : public CallListener {
   public:
    Listener(CallComparison& tree, Side side, const CalledFunctions& functions)
        : tree_(tree), side_(side), functions_(functions) {}

    bool OnChain(const Thread& /*thread*/) override { return true; }
    void OnEnter(FunctionId function, bool is_seen, ThreadClock& clock) override;
    void OnLeave(FunctionId function, Exit exit, ThreadClock& clock) override;

   private:
    CallComparison& tree_;
    const Side side_;
    const CalledFunctions& functions_;
    struct Running {
      uint32_t node;
      Moment entry;
      size_t within = 0;  // Calls in code that has no names are one frame.
    };
    std::vector<Running> running_;
    size_t folded_ = 0;  // Calls that are running, and count as their caller's own cost.
  };

  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::pair<uint32_t, FunctionId>, uint32_t> children_;
};

}  // namespace etmprof
