// Follows a thread's stack through the journal.
//
// Trace starts in the middle of things, and only the returns that follow show which frames were
// there. Only they show whether a doubtful join was right, too. So a first pass looks ahead: it
// starts from no frames, notes each that it returns to, and goes on until the stack is lost. It
// counts as it goes, in the hope of finding nothing. If it does find something, it takes its counts
// back, and that segment is walked again from the frames that are then known.
//
// That is quick because programs repeat themselves: what an element does to a stack is worked out
// once, and after that is one lookup and one increment. The listener gets the sums at the end.

#pragma once

#include <vector>

#include "calls/chains.h"
#include "calls/run_listener.h"
#include "calls/transition_table.h"

namespace etmprof {

class StackWalker {
 public:
  using Stack = ShadowStacks::Stack;
  using Move = ShadowStacks::Move;

  // In a chain.
  struct Position {
    size_t link = 0, word = 0;
    auto operator<=>(const Position&) const = default;
  };
  using Callers = std::vector<std::pair<uint32_t, Position>>;  // Innermost first, and when learned.
  // A part of a chain over which the stack is never lost.
  struct Segment {
    Callers outer_callers;
    Position end;
    bool is_counted;
  };

  // With more stacks than this, it forgets them and starts afresh.
  static constexpr size_t kMostStacks = 400'000;

  // Without a listener it counts nothing.
  StackWalker(const Journal& journal, PathInterpreter& interpreter, ShadowStacks& stacks,
              RunListener* listener, size_t most_stacks = kMostStacks);

  void Count(std::span<const Link> chain);
  // After the last chain.
  void Finish() { DrainTransitions(); }

  // The rest is for going through a chain in order.

  void Use(std::span<const Link> chain) { chain_ = chain; }
  Segment LookAhead(Position start);
  // Returns the stack, which then is the current one.
  Stack StartUnder(const Callers& outer_callers);
  std::span<const Journal::Word> WordsOf(size_t link);
  // Goes on for as long as the transitions are known, but not past that word, and gives the stack
  // after each. They last until the next call.
  std::span<const Stack> TakeKnown(Position& at, size_t last_word);
  Move TakeOne(Position& at) { return TakeUnknown(at, kOnlyLook); }
  // From the end of the link before.
  Move Bridge(size_t link);

 private:
  enum Counting { kTakeBack = -1, kOnlyLook = 0, kCount = 1 };

  // What an element does to a stack, without its runs.
  struct Outline {
    PathEnd end;
    uint32_t first_caller = PathEffect::kNone, callers = 0;  // In `callers_`.
  };

  Position FirstSuspect(Position at) const;
  void Walk(Position at, Position end, const Callers& outer_callers, Counting counting);
  Move Advance(Position& at, size_t last_word, Counting counting);
  Move TakeUnknown(Position& at, Counting counting);
  Move Make(Move move);
  const Outline& OutlineOf(Journal::Word element);
  // Returns the stack with the effect's calls on it.
  Stack CountRuns(Stack stack, const PathEffect& effect, int64_t count);
  void CountEntry(Stack stack, const PathEffect& effect, int64_t count);
  void DrainTransitions();
  bool IsMissing(uint32_t caller) const;
  bool IsFull() const { return stacks_.nodes().size() > most_stacks_; }
  void ForgetStacks();

  const Journal& journal_;
  PathInterpreter& interpreter_;
  ShadowStacks& stacks_;
  RunListener* const listener_;
  TransitionTable transitions_;
  std::vector<Outline> outlines_;  // By element.
  std::vector<uint32_t> callers_;
  size_t most_stacks_;

  std::span<const Link> chain_;
  std::vector<std::pair<Position, Stack>> doubtful_;  // What the first pass has crossed.
  Stack stack_ = ShadowStacks::kUnknown;
  const Fragment* read_ = nullptr;
  std::vector<Journal::Word> words_;
  std::array<Stack, 256> trail_{};
  TraceElement scratch_;
};

}  // namespace etmprof
