// Trace starts in the middle of things, and only the returns that follow show which frames were
// there. Only they show whether a doubtful join was right, too. So a first pass looks ahead: it
// starts from no frames, notes each that it returns to, and goes on until the stack is lost. It
// counts as it goes, in the hope of finding nothing. If it does find something, it takes its counts
// back, and that segment is replayed from the frames that are then known.
//
// That is quick because programs repeat themselves: what an element does to a stack is worked out
// once, and after that is one lookup and one increment. The listener gets the sums at the end.
#include "calls/replay.h"

#include <ranges>

#include "calls/chains.h"
#include "calls/transition_table.h"

namespace etmprof {
namespace {

using Stack = ShadowStacks::Stack;
using Move = ShadowStacks::Move;
using enum Move::Outcome;

class CallReplay {
 public:
  CallReplay(const Journal& journal, PathInterpreter& interpreter, ShadowStacks& stacks,
             CallListener& listener)
      : journal_(journal),
        interpreter_(interpreter),
        stacks_(stacks),
        listener_(listener),
        is_ordered_(listener.needs_order()) {}

  void Replay(std::span<const Link> chain) {
    chain_ = chain;
    for (Position at; at.link < chain.size();) {
      const Segment segment = LookAhead(at);
      if (!segment.is_counted) Walk(at, segment.end, segment.outer_callers, kCount);
      if (is_ordered_) listener_.OnGap();
      at = segment.end;
    }
  }

  void Finish() { DrainTransitions(); }

 private:
  struct Position {
    size_t link = 0, word = 0;

    auto operator<=>(const Position&) const = default;
  };
  using Callers = std::vector<std::pair<uint32_t, Position>>;  // Innermost first, and when learned.
  // A segment over which the stack is never lost.
  struct Segment {
    Callers outer_callers;
    Position end;
    bool is_counted;
  };
  enum Counting { kTakeBack = -1, kOnlyLook = 0, kCount = 1 };

  Segment LookAhead(const Position start) {
    Segment segment{.is_counted = !is_ordered_};
    Position at = start;
    const auto stop_counting = [&] {
      const Stack reached = stack_;
      if (std::exchange(segment.is_counted, false)) Walk(start, at, {}, kTakeBack);
      stack_ = reached;
    };
    stack_ = ShadowStacks::kUnknown;
    doubtful_.clear();
    Move move{};
    while (move.outcome != kLost && move.outcome != kContradicted && at.link < chain_.size()) {
      if (IsFull()) {
        stop_counting();
        ForgetStacks();
      }
      if (at.word < chain_[at.link].fragment->words) {
        move = Advance(at, SIZE_MAX, segment.is_counted ? kCount : kOnlyLook);
      } else if (at = {at.link + 1, 0}; at.link < chain_.size()) {
        if (chain_[at.link].is_doubtful) doubtful_.emplace_back(at, stack_);
        move = Bridge(at.link);
      }
      if (move.outcome == kGuessed) doubtful_.emplace_back(at, stack_);
      if (move.outcome != kLearned) continue;
      // Frames have come and gone unseen in the missing code that it last returned to.
      if (!segment.outer_callers.empty() && IsMissing(segment.outer_callers.back().first) &&
          IsMissing(move.caller))
        break;
      segment.outer_callers.emplace_back(move.caller, at);
      move = {};
      stop_counting();
    }
    segment.end = move.outcome == kContradicted ? FirstSuspect(at) : at;
    if (segment.end != at) stop_counting();
    std::erase_if(segment.outer_callers, [&](const auto& row) { return row.second > segment.end; });
    return segment;
  }

  // A return has contradicted the top frame, so any join or guess that carried it may be false.
  Position FirstSuspect(Position at) const {
    for (auto doubt = doubtful_.rbegin();
         doubt != doubtful_.rend() && stacks_.Holds(doubt->second, stack_); ++doubt)
      at = doubt->first;
    return at;
  }

  // The first pass has seen what comes of each move.
  void Walk(Position at, Position end, const Callers& outer_callers, Counting counting) {
    stack_ = ShadowStacks::kUnknown;
    for (const auto& caller : std::views::reverse(outer_callers))
      stack_ = stacks_.Push(stack_, caller.first);
    told_ = stack_;
    while (at != end) {
      if (counting == kCount && IsFull()) ForgetStacks();
      if (at.word < chain_[at.link].fragment->words) {
        Advance(at, at.link == end.link ? end.word : SIZE_MAX, counting);
      } else if (at = {at.link + 1, 0}; at != end) {
        Tell(Bridge(at.link));
      }
    }
  }

  Move Bridge(size_t link) {
    return Make(stacks_.Bridge(stack_, *chain_[link - 1].fragment, *chain_[link].fragment));
  }

  Move Make(Move move) {
    if (move.outcome == kEntered) move.outcome = kFollowed;
    stack_ = move.stack;
    return move;
  }

  // Takes the transitions that are known, up to that word, and then one more element.
  Move Advance(Position& at, size_t last_word, Counting counting) {
    const Fragment* const fragment = chain_[at.link].fragment;
    if (std::exchange(read_, fragment) != fragment) journal_.Read(*fragment, words_);
    if (is_ordered_ && counting == kCount) return AdvanceInOrder(at);
    const auto words = std::span(words_).first(std::min(last_word, words_.size()));
    if (transitions_.IsFull(words.size())) DrainTransitions();
    transitions_.Run(words, counting, at.word, stack_);
    if (at.word == words.size()) return {stack_};

    const Journal::Word word = words[at.word];
    const Stack before = stack_;
    const Move move = Make(Follow(stack_, journal_.ElementAt(words, at.word, scratch_), counting));
    if (move.outcome == kFollowed && word != Journal::kSpeltOut)
      transitions_.Add({before, word, stack_});
    return move;
  }

  Move AdvanceInOrder(Position& at) {
    if (const uint64_t time = chain_[at.link].fragment->time; time && at.word == 0)
      listener_.OnTime(time);
    const PathEffect& effect = interpreter_.EffectOf(journal_.ElementAt(words_, at.word, scratch_));
    return Tell(Make(stacks_.Follow(stack_, effect, [&](Stack stack, uint32_t site, int64_t times) {
      Tell({stack});
      listener_.OnRun(stack, site, times);
    })));
  }

  // Gives the listener the leaves and enters that lead to the move's stack.
  Move Tell(Move move) {
    if (!is_ordered_ || move.outcome == kLost || move.outcome == kContradicted) return move;
    stacks_.ForEachChange(std::exchange(told_, move.stack), move.stack,
                          std::bind_front(&CallListener::OnLeave, &listener_),
                          std::bind_front(&CallListener::OnEnter, &listener_));
    return move;
  }

  Move Follow(Stack from, const TraceElement& element, int64_t count) {
    return stacks_.Follow(from, interpreter_.EffectOf(element),
                          [&](Stack stack, uint32_t site, int64_t times) {
                            if (count) listener_.OnRun(stack, site, times * count);
                          });
  }

  void DrainTransitions() {
    transitions_.Drain([&](const TransitionTable::Transition& transition) {
      Follow(transition.stack, journal_.ElementOf(transition.element), transition.count);
    });
  }

  bool IsMissing(uint32_t caller) const {
    return interpreter_.caller(caller).frame.kind == Frame::Kind::kMissing;
  }
  bool IsFull() const { return stacks_.nodes().size() > most_stacks_; }

  // When this happens depends on the trace alone, so what is cut does too.
  void ForgetStacks() {
    DrainTransitions();
    listener_.OnRenumbering();
    told_ = stack_ = stacks_.KeepOnly(stack_);
    most_stacks_ = kMostStacks + 2 * stacks_.nodes().size();
    for (auto& doubt : doubtful_) doubt.second = stack_;
  }

  static constexpr size_t kMostStacks = 400'000;

  const Journal& journal_;
  PathInterpreter& interpreter_;
  ShadowStacks& stacks_;
  CallListener& listener_;
  const bool is_ordered_;
  TransitionTable transitions_;
  size_t most_stacks_ = kMostStacks;

  std::span<const Link> chain_;
  std::vector<std::pair<Position, Stack>> doubtful_;  // What the first pass has crossed.
  Stack stack_ = ShadowStacks::kUnknown;
  Stack told_ = ShadowStacks::kUnknown;  // Where the last enter or leave led.
  const Fragment* read_ = nullptr;
  std::vector<Journal::Word> words_;
  TraceElement scratch_;
};

}  // namespace

void ReplayCalls(const Journal& journal, PathInterpreter& interpreter, ShadowStacks& stacks,
                 CallListener& listener) {
  CallReplay replay(journal, interpreter, stacks, listener);
  ForEachChain(journal, std::bind_front(&CallReplay::Replay, &replay));
  replay.Finish();
}

void ReplayNewPaths(const Journal& journal, PathInterpreter& interpreter, CallListener& listener) {
  std::vector<bool> is_seen(journal.elements());
  std::vector<Journal::Word> words;
  TraceElement scratch;
  for (const Fragment* fragment : FragmentsInOrder(journal)) {
    journal.Read(*fragment, words);
    for (size_t at = 0; at < words.size();) {
      const Journal::Word word = words[at];
      const TraceElement& element = journal.ElementAt(words, at, scratch);
      if (word != Journal::kSpeltOut) {
        if (is_seen[word]) continue;
        is_seen[word] = true;
      }
      for (const PathEffect::BlockRun& run : interpreter.EffectOf(element).runs)
        listener.OnRun(ShadowStacks::kUnknown, run.range, run.times);
    }
  }
}

}  // namespace etmprof
