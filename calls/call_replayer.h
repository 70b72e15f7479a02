// Turns one recording's chains into calls that begin and end.
//
// The stack walker says how deep the stack is after each element, so every rule for stacks holds
// here too. This adds which function runs at each depth, and where in an element it began.

#pragma once

#include <vector>

#include "calls/call_listener.h"
#include "calls/call_scripts.h"
#include "calls/stack_walker.h"

namespace etmprof {

class CallReplayer {
 public:
  CallReplayer(const Journal& journal, BinaryFinder& finder, const KernelReadings& kernel,
               CalledFunctions& functions);

  void Replay(const Chain& chain, CallListener& listener);

 private:
  using Exit = CallListener::Exit;
  using Position = StackWalker::Position;

  struct Running {
    FunctionId function;
    uint32_t depth;  // An interrupt has the same as its handler.
  };

  void ReplaySegment(const Chain& chain, Position at, const StackWalker::Segment& segment);
  void EnterCallers(const StackWalker::Callers& callers);
  void Resume(CallScript::Step step, uint32_t depth);
  void StartFragment(const Link& link) { clock_.StartFragment(link, ranks_[link.fragment]); }
  // All but its last step.
  void Run(const CallScript& script);
  void Finish(const CallScript& script, ShadowStacks::Stack stack);
  void GoTo(CallScript::Step step, uint32_t depth, Exit exit);
  void Enter(FunctionId function, bool is_seen, uint32_t depth);
  void Leave(Exit exit);
  void Cut();
  uint32_t DepthOf(ShadowStacks::Stack stack) const { return stacks_.nodes()[stack].depth; }

  PathInterpreter interpreter_;
  ShadowStacks stacks_;
  StackWalker walker_;
  CallScripts scripts_;
  ThreadClock clock_;
  absl::flat_hash_map<const Fragment*, uint64_t> ranks_;
  CallListener* listener_ = nullptr;
  std::vector<Running> running_;
  uint32_t depth_ = 0;
};

}  // namespace etmprof
