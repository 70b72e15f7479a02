#include "calls/call_comparison.h"

#include <utility>

namespace etmprof {

void CallComparison::Listener::OnEnter(FunctionId function, bool /*is_seen*/, ThreadClock& clock) {
  constexpr size_t kDeepest = 128, kMostNodes = 20'000;
  if (!folded_ && !running_.empty() && tree_.nodes_[running_.back().node].function == function &&
      functions_[function].name.empty()) {
    ++running_.back().within;
    return;
  }
  const std::pair key(running_.empty() ? UINT32_MAX : running_.back().node, function);
  if (folded_ || running_.size() == kDeepest ||
      (tree_.nodes_.size() >= kMostNodes && !tree_.children_.contains(key))) {
    ++folded_;
    return;
  }
  const auto [child, is_new] = tree_.children_.try_emplace(key, tree_.nodes_.size());
  if (is_new) tree_.nodes_.push_back({running_.empty() ? 0 : key.first, function});
  running_.push_back({child->second, clock.Now()});
}

void CallComparison::Listener::OnLeave(FunctionId /*function*/, Exit /*exit*/, ThreadClock& clock) {
  if (folded_) {
    --folded_;
    return;
  }
  auto& [node, entry, within] = running_.back();
  if (within) {
    --within;
    return;
  }
  Share& share = tree_.nodes_[node].sides[side_];
  const Cost cost = clock.Now().Since(entry);
  for (const Unit unit : kUnits) share.cost[unit] += cost[unit];
  ++share.calls;
  running_.pop_back();
}

}  // namespace etmprof
