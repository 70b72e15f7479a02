#include "calls/call_replayer.h"

#include <ranges>

namespace etmprof {

CallReplayer::CallReplayer(const Journal& journal, BinaryFinder& finder,
                           const KernelReadings& kernel, CalledFunctions& functions)
    : interpreter_(journal, finder, kernel),
      stacks_(interpreter_),
      walker_(journal, interpreter_, stacks_, nullptr),
      scripts_(journal, interpreter_, functions),
      clock_(journal) {
  for (const Fragment* fragment : FragmentsInOrder(journal))
    ranks_.emplace(fragment, ranks_.size());
}

void CallReplayer::Replay(const Chain& chain, CallListener& listener) {
  listener_ = &listener;
  walker_.Use(chain);
  clock_.StartChain();
  StartFragment(chain[0]);
  for (Position at; at.link < chain.size();) {
    const StackWalker::Segment segment = walker_.LookAhead(at);
    ReplaySegment(chain, at, segment);
    at = segment.end;
  }
}

void CallReplayer::ReplaySegment(const Chain& chain, Position at,
                                 const StackWalker::Segment& segment) {
  const Position end = segment.end;
  depth_ = DepthOf(walker_.StartUnder(segment.outer_callers));
  EnterCallers(segment.outer_callers);
  // The move that ends a segment is the one that lost the stack, or is under suspicion.
  const auto is_sound = [&](StackWalker::Move move) {
    return at != end || move.outcome == StackWalker::Move::Outcome::kFollowed;
  };
  while (at != end) {
    if (at.word < chain[at.link].fragment->words) {
      const auto words = walker_.WordsOf(at.link);
      const Journal::Word* word = &words[at.word];
      const auto known = walker_.TakeKnown(at, at.link == end.link ? end.word : SIZE_MAX);
      for (const ShadowStacks::Stack stack : known) {
        const CallScript& script = scripts_.Of(*word++);
        Run(script);
        Finish(script, stack);
      }
      if (!known.empty()) continue;
      const CallScript& script = scripts_.At(words, at.word);
      Run(script);
      if (const auto move = walker_.TakeOne(at); is_sound(move)) Finish(script, move.stack);
    } else if (at = {at.link + 1, 0}; at.link < chain.size()) {
      if (at == end) Cut();
      StartFragment(chain[at.link]);
      if (at == end) return;
      const uint32_t depth = DepthOf(walker_.Bridge(at.link).stack);
      const CodeAddress start = interpreter_.Placed(chain[at.link].fragment->start);
      const Fragment& before = *chain[at.link - 1].fragment;
      if (before.ending != Fragment::End::kStopped && before.end != chain[at.link].fragment->start)
        clock_.NoteUnseenPath();  // An address filter left it out.
      if (!running_.empty()) Resume(scripts_.StepTo(start), depth);
    }
  }
  Cut();
}

// Where trace began with an interrupt, the place that it resumes at may be any function's entry.
void CallReplayer::Resume(CallScript::Step step, uint32_t depth) {
  step.is_entry &= running_.front().function != CalledFunctions::kInterrupt || running_.size() > 1;
  GoTo(step, depth, Exit::kReturn);
}

void CallReplayer::EnterCallers(const StackWalker::Callers& callers) {
  const uint32_t depth = depth_;
  for (const auto& learned : std::views::reverse(callers)) {
    const Caller& caller = interpreter_.caller(learned.first);
    if (!caller.is_mark)
      Enter(scripts_.StepTo({caller.frame.binary, caller.frame.offset}).function, false,
            running_.size());
  }
  depth_ = depth;
}

inline void CallReplayer::Enter(FunctionId function, bool is_seen, uint32_t depth) {
  running_.push_back({function, depth_ = depth});
  if (function == CalledFunctions::kInterrupt) clock_.BeginInterrupt();
  listener_->OnEnter(function, is_seen, clock_);
}

inline void CallReplayer::Leave(Exit exit) {
  const FunctionId function = running_.back().function;
  running_.pop_back();
  if (function == CalledFunctions::kInterrupt) clock_.EndInterrupt();
  listener_->OnLeave(function, exit, clock_);
}

void CallReplayer::Cut() {
  if (running_.empty()) return;
  while (!running_.empty()) Leave(Exit::kCut);
  listener_->OnGap(clock_);
}

// `exit` is how a function goes that gives its place to another.
inline void CallReplayer::GoTo(CallScript::Step step, uint32_t depth, Exit exit) {
  while (!running_.empty() && running_.back().depth > depth) Leave(Exit::kReturn);
  depth_ = depth;
  if (!running_.empty() && running_.back().depth == depth) {
    if (running_.back().function == step.function) [[likely]]
      return;
    if (running_.back().function != CalledFunctions::kInterrupt) Leave(exit);
  }
  Enter(step.function, step.is_entry, depth);
}

inline void CallReplayer::Run(const CallScript& script) {
  if (script.first != CallScript::kNone && (running_.empty() || running_.back().depth != depth_ ||
                                            running_.back().function != script.first))
      [[unlikely]] {
    const bool is_handler =
        !running_.empty() && running_.back().function == CalledFunctions::kInterrupt;
    GoTo({.function = script.first, .is_entry = is_handler}, depth_, Exit::kTailCall);
  }
  if (script.is_unseen) clock_.NoteUnseenPath();
  for (const CallScript::Step& step : scripts_.StepsOf(script)) {
    clock_.Pass(step.instructions, step.atoms);
    if (step.is_call) {
      Enter(step.function, true, depth_ + 1);
    } else {
      GoTo(step, depth_, Exit::kTailCall);
    }
  }
  clock_.Pass(script.last.instructions, script.last.atoms);
}

inline void CallReplayer::Finish(const CallScript& script, ShadowStacks::Stack stack) {
  if (script.switches_goroutine) [[unlikely]]
    Cut();
  if (script.exit != PathEnd::Exit::kStop) [[likely]] {
    // A sync point shows a place, and not how the thread came there.
    if (script.first != CallScript::kNone)
      GoTo(script.last, DepthOf(stack),
           script.exit == PathEnd::Exit::kReturn ? Exit::kReturn : Exit::kTailCall);
  } else if (DepthOf(stack) > depth_) {
    Enter(CalledFunctions::kInterrupt, true, DepthOf(stack));
  }
}

}  // namespace etmprof
