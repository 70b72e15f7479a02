#pragma once

#include <vector>

#include "resolve/dense_table.h"
#include "resolve/stacks/router.h"

namespace etmprof {

// Every stack that has been seen, as a tree, and the rules that lead from one to the next. A stack
// is a node's number, so the same passage always does the same to it.
class ShadowStacks {
 public:
  using Stack = uint32_t;
  // The two stacks that have no frames, as in Contexts.
  static constexpr Stack kUnknown = Contexts::kUnknownRoot, kBare = Contexts::kThreadRoot;
  static bool HasFrames(Stack stack) { return stack >= Contexts::kRoots; }

  struct Node {
    struct Key {
      Stack parent;
      uint32_t caller;  // As the router numbers them.

      bool operator==(const Key&) const = default;
      uint64_t Hash() const { return std::bit_cast<uint64_t>(*this) * 0x9e3779b97f4a7c15 >> 32; }
    } key;
    uint32_t depth;
    bool is_whole;  // It lies on kBare.
  };

  struct Move {
    enum class Outcome : uint8_t {
      kFollowed,
      kEntered,       // The same, and the route's entry counts.
      kGuessed,       // It may have gone further out, so later returns must bear it out.
      kLearned,       // It returned from kUnknown, to `caller`.
      kLost,          // What is on the stack now is not known.
      kContradicted,  // The same, since `stack` cannot have been right.
    };

    Stack stack;
    Outcome outcome = Outcome::kFollowed;
    uint32_t caller = 0;
  };

  explicit ShadowStacks(Router& router);

  const std::vector<Node>& nodes() const { return nodes_.entries(); }
  Stack Push(Stack stack, uint32_t caller);
  // Whether `inner` is `stack`, or that with more frames on it.
  bool Holds(Stack inner, Stack stack) const;
  // Forgets all the others.
  Stack KeepOnly(Stack stack);

  // Calls `count(stack, row, times)` for each row of the route.
  Move Follow(Stack stack, const Route& route, const auto& count) {
    const auto count_if_any = [&](uint32_t row, uint64_t times) {
      if (row != Route::kNone && route.is_counted) count(stack, row, times);
    };
    if (stack == kUnknown && StartsThread(route)) stack = kBare;
    for (const Route::Leg& leg : route.legs) {
      count_if_any(leg.range, leg.times);
      if (leg.caller != Route::kNone) stack = Push(stack, leg.caller);
      count_if_any(leg.entry, leg.times);
    }
    const Move move = Exit(stack, route);
    stack = move.stack;
    if (move.outcome == Move::Outcome::kEntered) count_if_any(route.entry, 1);
    return move;
  }
  // From the end of one fragment to the start of the next.
  Move Bridge(Stack stack, const Fragment& before, const Fragment& after);

 private:
  Stack ParentOf(Stack stack) const { return nodes()[stack].key.parent; }
  const Caller& TopOf(Stack stack) const { return router_.caller(nodes()[stack].key.caller); }
  bool HasOnTop(Stack stack, Frame::Kind kind) const {
    return HasFrames(stack) && TopOf(stack).frame.kind == kind;
  }
  bool IsInKernel(Spot spot) const { return router_.NameOf(spot.binary).role != Role::kUser; }
  Stack WithoutMarks(Stack stack) const;
  bool StartsThread(const Route& route) const;
  bool GoesToAnotherStack(const Route& route) const;
  uint32_t Missing(uint32_t binary) { return router_.NumberOf({{Frame::Kind::kMissing, binary}}); }

  Move Exit(Stack stack, const Route& route);
  Move Return(Stack stack, Spot to);
  Move Jump(Stack stack, Spot from, Spot to);
  Move ComeFromMissing(Stack stack, Spot from, Spot to);
  Move Resume(Stack stack, Spot to);
  // Pops up to the innermost frame for which `is_target` holds, and that one.
  std::optional<Stack> Unwind(Stack stack, const auto& is_target) const;
  Move Pop(Stack stack, const Outline::Target& target);
  Move Catch(Stack stack, Spot landing_pad);
  Move LongJump(Stack stack, Spot to);

  Router& router_;
  DenseTable<Node> nodes_;
};

}  // namespace etmprof
