#include "calls/stack_walker.h"

#include <ranges>

namespace etmprof {

using enum ShadowStacks::Move::Outcome;

StackWalker::StackWalker(const Journal& journal, PathInterpreter& interpreter, ShadowStacks& stacks,
                         RunListener* listener, size_t most_stacks)
    : journal_(journal),
      interpreter_(interpreter),
      stacks_(stacks),
      listener_(listener),
      transitions_(stacks, journal.elements()),
      outlines_(journal.elements()),
      most_stacks_(most_stacks) {}

void StackWalker::Count(std::span<const Link> chain) {
  Use(chain);
  for (Position at; at.link < chain.size();) {
    const Segment segment = LookAhead(at);
    if (!segment.is_counted) Walk(at, segment.end, segment.outer_callers, kCount);
    at = segment.end;
  }
}

StackWalker::Segment StackWalker::LookAhead(const Position start) {
  Segment segment{.is_counted = listener_ != nullptr};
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
StackWalker::Position StackWalker::FirstSuspect(Position at) const {
  for (auto doubt = doubtful_.rbegin();
       doubt != doubtful_.rend() && stacks_.Holds(doubt->second, stack_); ++doubt)
    at = doubt->first;
  return at;
}

ShadowStacks::Stack StackWalker::StartUnder(const Callers& outer_callers) {
  stack_ = ShadowStacks::kUnknown;
  for (const auto& caller : std::views::reverse(outer_callers))
    stack_ = stacks_.Push(stack_, caller.first);
  return stack_;
}

// The first pass has seen what comes of each move.
void StackWalker::Walk(Position at, Position end, const Callers& outer_callers, Counting counting) {
  StartUnder(outer_callers);
  while (at != end) {
    if (counting == kCount && IsFull()) ForgetStacks();
    if (at.word < chain_[at.link].fragment->words) {
      Advance(at, at.link == end.link ? end.word : SIZE_MAX, counting);
    } else if (at = {at.link + 1, 0}; at != end) {
      Bridge(at.link);
    }
  }
}

ShadowStacks::Move StackWalker::Bridge(size_t link) {
  return Make(stacks_.Bridge(stack_, *chain_[link - 1].fragment, *chain_[link].fragment));
}

ShadowStacks::Move StackWalker::Make(Move move) {
  if (move.outcome == kEntered) move.outcome = kFollowed;
  stack_ = move.stack;
  return move;
}

std::span<const Journal::Word> StackWalker::WordsOf(size_t link) {
  const Fragment* const fragment = chain_[link].fragment;
  if (std::exchange(read_, fragment) != fragment) journal_.Read(*fragment, words_);
  return words_;
}

std::span<const ShadowStacks::Stack> StackWalker::TakeKnown(Position& at, size_t last_word) {
  if (IsFull()) ForgetStacks();
  const auto all = WordsOf(at.link);
  const auto words = all.first(std::min({last_word, all.size(), at.word + trail_.size()}));
  if (transitions_.IsFull(trail_.size())) DrainTransitions();
  Stack* end = trail_.data();
  transitions_.Run(words, kOnlyLook, at.word, stack_, [&](Stack stack) { *end++ = stack; });
  return {trail_.data(), end};
}

// Takes the transitions that are known, up to that word, and then one more element.
ShadowStacks::Move StackWalker::Advance(Position& at, size_t last_word, Counting counting) {
  const auto all = WordsOf(at.link);
  const auto words = all.first(std::min(last_word, all.size()));
  if (transitions_.IsFull(words.size())) DrainTransitions();
  transitions_.Run(words, counting, at.word, stack_, [](Stack) {});
  return at.word == words.size() ? Move{stack_} : TakeUnknown(at, counting);
}

ShadowStacks::Move StackWalker::TakeUnknown(Position& at, Counting counting) {
  const Journal::Word word = words_[at.word];
  const TraceElement& element = journal_.ElementAt(words_, at.word, scratch_);
  const auto follow = [&](Counting counting) {
    const PathEffect& effect = interpreter_.EffectOf(element);
    const Move move = stacks_.Exit(CountRuns(stack_, effect, counting), effect);
    if (move.outcome == kEntered) CountEntry(move.stack, effect, counting);
    return move;
  };
  if (word == Journal::kSpeltOut) return Make(follow(counting));
  Move move{stack_};
  if (stack_ == ShadowStacks::kUnknown) {  // Only the runs tell whether a thread starts here.
    move = follow(kOnlyLook);
  } else {
    const Outline& outline = OutlineOf(word);
    for (const uint32_t caller : std::span(callers_).subspan(outline.first_caller, outline.callers))
      move.stack = stacks_.Push(move.stack, caller);
    move = stacks_.Exit(move.stack, outline.end);
  }
  if (move.outcome == kFollowed || move.outcome == kEntered) {
    transitions_.Add({stack_, word, move.stack, move.outcome == kEntered, counting});
  } else if (counting != kOnlyLook) {
    follow(counting);
  }
  return Make(move);
}

const StackWalker::Outline& StackWalker::OutlineOf(Journal::Word element) {
  Outline& outline = outlines_[element];
  if (outline.first_caller != PathEffect::kNone) return outline;
  const PathEffect& effect = interpreter_.EffectOf(journal_.ElementOf(element));
  outline = {effect, static_cast<uint32_t>(callers_.size())};
  for (const PathEffect::BlockRun& run : effect.runs) {
    if (run.caller != PathEffect::kNone) callers_.push_back(run.caller);
  }
  outline.callers = callers_.size() - outline.first_caller;
  return outline;
}

ShadowStacks::Stack StackWalker::CountRuns(Stack stack, const PathEffect& effect, int64_t count) {
  const bool is_counted = count && effect.is_counted;
  stack = stacks_.Before(stack, effect);
  for (const PathEffect::BlockRun& run : effect.runs) {
    if (is_counted) listener_->OnRun(stack, run.range, count * run.times);
    if (run.caller != PathEffect::kNone) stack = stacks_.Push(stack, run.caller);
    if (is_counted && run.entry != PathEffect::kNone)
      listener_->OnRun(stack, run.entry, count * run.times);
  }
  return stack;
}

void StackWalker::CountEntry(Stack stack, const PathEffect& effect, int64_t count) {
  if (count && effect.is_counted && effect.entry != PathEffect::kNone)
    listener_->OnRun(stack, effect.entry, count);
}

void StackWalker::DrainTransitions() {
  const PathEffect* effect = nullptr;
  Journal::Word element = Journal::kSpeltOut;
  for (const TransitionTable::Transition& transition : transitions_.Drain()) {
    if (std::exchange(element, transition.element) != transition.element)
      effect = &interpreter_.EffectOf(journal_.ElementOf(element));
    CountRuns(transition.stack, *effect, transition.count);
    if (transition.enters) CountEntry(transition.next, *effect, transition.count);
  }
}

bool StackWalker::IsMissing(uint32_t caller) const {
  return interpreter_.caller(caller).frame.kind == Frame::Kind::kMissing;
}

// When this happens depends on the trace alone, so what is cut does too.
void StackWalker::ForgetStacks() {
  DrainTransitions();
  if (listener_) listener_->OnRenumbering();
  stack_ = stacks_.KeepOnly(stack_);
  most_stacks_ = kMostStacks + 2 * stacks_.nodes().size();
  for (auto& doubt : doubtful_) doubt.second = stack_;
}

}  // namespace etmprof
