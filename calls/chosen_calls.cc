#include "calls/chosen_calls.h"

#include <algorithm>

namespace etmprof {

namespace {

class Chooser : public CallListener {
 public:
  explicit Chooser(const std::multimap<CallId, CallListener*>& chosen) : chosen_(chosen) {}

  bool OnChain(const Thread& thread) override {
    chain_ = thread.chain;
    ordinals_.clear();
    for (const auto& [call, listener] : chosen_) {
      if (call.chain != chain_) continue;
      listener->OnChain(thread);
      ordinals_.resize(std::max<size_t>(ordinals_.size(), call.function + 1), kUnwanted);
      ordinals_[call.function] = 0;
    }
    return !ordinals_.empty();
  }

  void OnEnter(FunctionId function, bool is_seen, ThreadClock& clock) override {
    ++depth_;
    if (is_seen && function < ordinals_.size() && ordinals_[function] != kUnwanted) {
      const auto [first, end] = chosen_.equal_range({function, chain_, ordinals_[function]++});
      for (auto call = first; call != end; ++call) active_.push_back({call->second, depth_});
    }
    for (const Active& call : active_) call.listener->OnEnter(function, is_seen, clock);
  }

  void OnLeave(FunctionId function, Exit exit, ThreadClock& clock) override {
    for (const Active& call : active_) call.listener->OnLeave(function, exit, clock);
    for (; !active_.empty() && active_.back().depth == depth_; active_.pop_back()) {
      if (exit == Exit::kCut) active_.back().listener->OnGap(clock);
    }
    --depth_;
  }

 private:
  static constexpr uint64_t kUnwanted = UINT64_MAX;

  struct Active {
    CallListener* listener;
    size_t depth;
  };

  const std::multimap<CallId, CallListener*>& chosen_;
  std::vector<uint64_t> ordinals_;  // By function.
  std::vector<Active> active_;
  uint32_t chain_ = 0;
  size_t depth_ = 0;
};

}  // namespace

void ReplayChosen(TracedCalls& calls, const std::multimap<CallId, CallListener*>& chosen) {
  Chooser chooser(chosen);
  calls.Replay(chooser);
}

}  // namespace etmprof
