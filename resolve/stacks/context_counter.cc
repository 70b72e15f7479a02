// Counts a journal's passages under the stacks that they ran on.
//
// Trace starts in the middle of things, and only the returns that follow show which frames were
// there. Only they show whether a doubtful join was right, too. So a scout goes first: it starts
// from no frames, notes each that it returns to, and goes on until the stack is lost. It counts as
// it goes, in the hope of finding nothing. If it does find something, it takes its counts back, and
// the stretch is walked again from the frames that are then known.
//
// That is quick because programs repeat themselves: what a passage does to a stack is worked out
// once, and after that is one lookup and one increment. The increments become rows at the end.
#include "resolve/stacks/chains.h"
#include "resolve/stacks/context_tally.h"
#include "resolve/stacks/replay.h"
#include "resolve/stacks/step_table.h"

namespace etmprof {
namespace {

using Stack = ShadowStacks::Stack;
using Move = ShadowStacks::Move;
using enum Move::Outcome;

class ContextCounter {
 public:
  ContextCounter(const Journal& journal, BinaryFinder& finder, const KernelReadings& kernel)
      : journal_(journal), router_(journal, finder, kernel) {}

  void CountChain(std::span<const Link> chain) {
    chain_ = chain;
    for (Position at; at.link < chain.size();) {
      const Stretch stretch = Scout(at);
      if (!stretch.is_counted) Walk(at, stretch.end, stretch.outer_callers, kCount);
      at = stretch.end;
    }
  }

  std::vector<Section> Finish() {
    DrainSteps();
    return tally_.Take();
  }

 private:
  struct Position {
    size_t link = 0, word = 0;

    auto operator<=>(const Position&) const = default;
  };
  using Callers = std::vector<std::pair<uint32_t, Position>>;  // Innermost first, and when learned.
  // A stretch over which the stack is never lost.
  struct Stretch {
    Callers outer_callers;
    Position end;
    bool is_counted = true;
  };
  enum Tallying { kTakeBack = -1, kOnlyLook = 0, kCount = 1 };

  Stretch Scout(const Position start) {
    Stretch stretch;
    Position at = start;
    const auto stop_counting = [&] {
      const Stack reached = stack_;
      if (std::exchange(stretch.is_counted, false)) Walk(start, at, {}, kTakeBack);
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
        move = Advance(at, SIZE_MAX, stretch.is_counted ? kCount : kOnlyLook);
      } else if (at = {at.link + 1, 0}; at.link < chain_.size()) {
        if (chain_[at.link].is_doubtful) doubtful_.emplace_back(at, stack_);
        move = Bridge(at.link);
      }
      if (move.outcome == kGuessed) doubtful_.emplace_back(at, stack_);
      if (move.outcome != kLearned) continue;
      stretch.outer_callers.emplace_back(move.caller, at);
      move = {};
      stop_counting();
    }
    stretch.end = move.outcome == kContradicted ? FirstSuspect(at) : at;
    if (stretch.end != at) stop_counting();
    std::erase_if(stretch.outer_callers, [&](const auto& row) { return row.second > stretch.end; });
    return stretch;
  }

  // A return has contradicted the top frame, so any join or guess that carried it may be false.
  Position FirstSuspect(Position at) const {
    for (auto doubt = doubtful_.rbegin();
         doubt != doubtful_.rend() && stacks_.Holds(doubt->second, stack_); ++doubt)
      at = doubt->first;
    return at;
  }

  // The scout has seen what comes of each move.
  void Walk(Position at, Position end, const Callers& outer_callers, Tallying tallying) {
    stack_ = ShadowStacks::kUnknown;
    for (auto caller = outer_callers.rbegin(); caller != outer_callers.rend(); ++caller)
      stack_ = stacks_.Push(stack_, caller->first);
    while (at != end) {
      if (tallying == kCount && IsFull()) ForgetStacks();
      if (at.word < chain_[at.link].fragment->words) {
        Advance(at, at.link == end.link ? end.word : SIZE_MAX, tallying);
      } else if (at = {at.link + 1, 0}; at != end) {
        Bridge(at.link);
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

  // Takes the steps that are known, up to that word, and then one more passage.
  Move Advance(Position& at, size_t last_word, Tallying tallying) {
    const Fragment* const fragment = chain_[at.link].fragment;
    if (std::exchange(read_, fragment) != fragment) journal_.Read(*fragment, words_);
    const auto words = std::span(words_).first(std::min(last_word, words_.size()));
    if (steps_.IsFull(words.size())) DrainSteps();
    steps_.Run(words, tallying, at.word, stack_);
    if (at.word == words.size()) return {stack_};

    const Journal::Word word = words[at.word];
    const Stack before = stack_;
    const Move move = Make(Follow(stack_, journal_.PassageAt(words, at.word, scratch_), tallying));
    if (move.outcome == kFollowed && word != Journal::kSpeltOut) steps_.Add({before, word, stack_});
    return move;
  }

  Move Follow(Stack from, const Passage& passage, int64_t count) {
    return stacks_.Follow(from, router_.RouteOf(passage),
                          [&](Stack stack, uint32_t row, int64_t times) {
                            if (count) tally_.Add(stack, row, times * count);
                          });
  }

  void DrainSteps() {
    steps_.Drain([&](const StepTable::Step& step) {
      Follow(step.stack, journal_.PassageOf(step.passage), step.count);
    });
  }

  bool IsFull() const { return stacks_.nodes().size() > most_stacks_; }

  // When this happens depends on the trace alone, so what is cut does too.
  void ForgetStacks() {
    DrainSteps();
    tally_.Flush(Contexts::kMostRows / 4);
    stack_ = stacks_.KeepOnly(stack_);
    most_stacks_ = kMostStacks + 2 * stacks_.nodes().size();
    for (auto& doubt : doubtful_) doubt.second = stack_;
  }

  static constexpr size_t kMostStacks = 400'000;

  const Journal& journal_;
  Router router_;
  ShadowStacks stacks_{router_};
  ContextTally tally_{router_, stacks_};
  StepTable steps_;
  size_t most_stacks_ = kMostStacks;

  std::span<const Link> chain_;
  std::vector<std::pair<Position, Stack>> doubtful_;  // What the scout has crossed.
  Stack stack_ = ShadowStacks::kUnknown;
  const Fragment* read_ = nullptr;
  std::vector<Journal::Word> words_;
  Passage scratch_;
};

}  // namespace

std::vector<Section> CountContexts(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel) {
  ContextCounter counter(journal, finder, kernel);
  ForEachChain(journal, std::bind_front(&ContextCounter::CountChain, &counter));
  return counter.Finish();
}

}  // namespace etmprof
