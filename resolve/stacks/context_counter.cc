// Counts a journal's passages under the stacks that they ran on.
//
// Trace starts in the middle of things, and only the returns that follow show which frames were
// there. So a stretch is walked twice. The scout starts from no frames, notes each frame that
// it returns to, checks what is in doubt, and goes on until the stack is lost. The count then
// starts from those frames.
//
// Both are quick because programs repeat themselves: what a passage does to a stack is worked out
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
    for (Position at; at.link < chain.size();) at = Count(at, Scout(at));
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
  // A stretch over which the stack is never lost.
  struct Stretch {
    std::vector<std::pair<uint32_t, Position>> outer_callers;  // Innermost first, and when learned.
    Position end;
  };

  Stretch Scout(Position at) {
    Stretch stretch{.end = {chain_.size()}};
    stack_ = ShadowStacks::kUnknown;
    doubtful_.clear();
    for (;;) {
      const Move move = Advance<false>(at, SIZE_MAX);
      if (move.outcome == kLearned) {
        stretch.outer_callers.emplace_back(move.caller, at);
        continue;
      }
      if (move.outcome == kGuessed) {
        doubtful_.emplace_back(at, stack_);
        continue;
      }
      if (move.outcome != kFollowed) return CutShort(std::move(stretch), at, move);
      if (++at.link == chain_.size()) return stretch;
      at.word = 0;
      if (chain_[at.link].is_doubtful) doubtful_.emplace_back(at, stack_);
      if (const Move bridge = Bridge(at.link); bridge.outcome == kLearned) {
        stretch.outer_callers.emplace_back(bridge.caller, at);
      } else if (bridge.outcome != kFollowed && bridge.outcome != kGuessed) {
        return CutShort(std::move(stretch), at, {stack_, kLost});
      }
    }
  }

  // If a return contradicts a frame, any doubtful link or guess that carried that frame may be
  // false.
  Stretch CutShort(Stretch stretch, Position end, const Move& move) {
    for (; move.outcome == kContradicted && !doubtful_.empty() &&
           stacks_.Holds(doubtful_.back().second, move.stack);
         doubtful_.pop_back())
      end = doubtful_.back().first;
    stretch.end = end;
    std::erase_if(stretch.outer_callers, [&](const auto& caller) { return caller.second > end; });
    return stretch;
  }

  // Returns where the next stretch starts.
  Position Count(Position at, Stretch stretch) {
    stack_ = ShadowStacks::kUnknown;
    for (auto& callers = stretch.outer_callers; !callers.empty(); callers.pop_back())
      stack_ = stacks_.Push(stack_, callers.back().first);
    const Position end = stretch.end;
    while (at != end) {
      // The scout has seen what comes of each move.
      Advance<true>(at, at.link == end.link ? end.word : SIZE_MAX);
      if (at == end || at.word < words_.size()) continue;
      at = {at.link + 1, 0};
      if (at != end) Bridge(at.link);
    }
    return end;
  }

  Move Bridge(size_t link) {
    return Make(stacks_.Bridge(stack_, *chain_[link - 1].fragment, *chain_[link].fragment));
  }

  Move Make(Move move) {
    if (move.outcome == kEntered) move.outcome = kFollowed;
    stack_ = move.stack;
    return move;
  }

  // Goes on to the fragment's end, or to that word, or just past a move that is not merely
  // followed.
  template <bool kCounts>
  Move Advance(Position& at, size_t last_word) {
    const Fragment* const fragment = chain_[at.link].fragment;
    if (std::exchange(read_, fragment) != fragment) journal_.Read(*fragment, words_);
    const auto words = std::span(words_).first(std::min(last_word, words_.size()));
    if (kCounts && (since_drain_ += words.size() - at.word) > UINT32_MAX) DrainSteps();
    for (;;) {
      steps_.Run<kCounts>(words, at.word, stack_);
      if (at.word == words.size()) return {stack_};
      const Journal::Word word = words[at.word];
      const Route& route = router_.RouteOf(journal_.PassageAt(words, at.word, scratch_));
      const Stack before = stack_;
      const Move move =
          Make(stacks_.Follow(stack_, route, [&](Stack stack, uint32_t row, uint64_t times) {
            if (kCounts) tally_.Add(stack, row, times);
          }));
      if (move.outcome == kFollowed && word != Journal::kSpeltOut) {
        if (steps_.is_full()) DrainSteps();
        steps_.Add({before, word, stack_});
      }
      if (stacks_.nodes().size() > most_stacks_) ForgetStacks();
      if (move.outcome != kFollowed) return {stack_, move.outcome, move.caller};
    }
  }

  void DrainSteps() {
    steps_.Drain([&](const StepTable::Step& step) {
      stacks_.Follow(step.stack, router_.RouteOf(journal_.PassageOf(step.passage)),
                     [&](Stack stack, uint32_t row, uint64_t times) {
                       tally_.Add(stack, row, Times(times, step.count));
                     });
    });
    since_drain_ = words_.size();
  }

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
  uint64_t since_drain_ = 0;  // No step's count is larger.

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
