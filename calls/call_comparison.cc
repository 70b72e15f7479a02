#include "calls/call_comparison.h"

#include <utility>

namespace etmprof {

void CallComparison::Listener::OnEnter(FunctionId function, bool /*is_seen*/, ThreadClock& clock) {
  constexpr size_t kDeepest = 128, kMostNodes = 20'000;
  const std::pair key(running_.empty() ? UINT32_MAX : running_.back().first, function);
  if (folded_ || running_.size() == kDeepest ||
      (tree_.nodes_.size() >= kMostNodes && !tree_.children_.contains(key))) {
    ++folded_;
    return;
  }
  const auto [child, is_new] = tree_.children_.try_emplace(key, tree_.nodes_.size());
  if (is_new) tree_.nodes_.push_back({running_.empty() ? 0 : key.first, function});
  running_.emplace_back(child->second, clock.Now());
}

void CallComparison::Listener::OnLeave(FunctionId /*function*/, Exit /*exit*/, ThreadClock& clock) {
  if (folded_) {
    --folded_;
    return;
  }
  const auto& [node, entry] = running_.back();
  Share& share = tree_.nodes_[node].sides[side_];
  const Cost cost = clock.Now().Since(entry);
  for (const Unit unit : kUnits) share.cost[unit] += cost[unit];
  ++share.calls;
  running_.pop_back();
}

}  // namespace etmprof
