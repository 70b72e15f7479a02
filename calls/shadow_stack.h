#pragma once

#include <functional>
#include <vector>

#include "calls/path_interpreter.h"
#include "resolve/dense_table.h"

namespace etmprof {

// Every stack that has been seen, as a tree, and the rules that lead from one to the next. A stack
// is a node's number, so the same element always does the same to it.
class ShadowStacks {
 public:
  using Stack = uint32_t;
  // The two stacks that have no frames, as in Contexts.
  static constexpr Stack kUnknown = Contexts::kUnknownRoot, kBare = Contexts::kThreadRoot;
  static bool HasFrames(Stack stack) { return stack >= Contexts::kRoots; }

  struct Node {
    struct Key {
      Stack parent;
      uint32_t caller;  // As the interpreter numbers them.

      bool operator==(const Key&) const = default;
      uint64_t Hash() const { return std::bit_cast<uint64_t>(*this) * 0x9e3779b97f4a7c15 >> 32; }
    } key;
    uint32_t depth;
    // A polynomial of its frames, and the power that the root's term has in it.
    uint32_t hash, power;
  };

  struct Move {
    enum class Outcome : uint8_t {
      kFollowed,
      kEntered,       // The same, and the effect's entry counts.
      kGuessed,       // It may have gone further out, so later returns must bear it out.
      kLearned,       // It returned from kUnknown, to `caller`.
      kLost,          // What is on the stack now is not known.
      kContradicted,  // The same, since `stack` cannot have been right.
    };

    Stack stack;
    Outcome outcome = Outcome::kFollowed;
    uint32_t caller = 0;
  };

  explicit ShadowStacks(PathInterpreter& interpreter);

  const std::vector<Node>& nodes() const { return nodes_.entries(); }
  Stack Push(Stack stack, uint32_t caller);
  // Whether `inner` is `stack`, or that with more frames on it.
  bool Holds(Stack inner, Stack stack) const;
  // Forgets all the others.
  Stack KeepOnly(Stack stack);

  // The stack that the effect's runs start under.
  Stack Before(Stack stack, const PathEffect& effect) const {
    return stack == kUnknown && StartsThread(effect) ? kBare : stack;
  }
  // Once a path's calls are pushed, what its end does.
  Move Exit(Stack stack, const PathEnd& end);
  // From the end of one fragment to the start of the next.
  Move Bridge(Stack stack, const Fragment& before, const Fragment& after);

 private:
  Stack ParentOf(Stack stack) const { return nodes()[stack].key.parent; }
  const Caller& TopOf(Stack stack) const { return interpreter_.caller(nodes()[stack].key.caller); }
  bool HasOnTop(Stack stack, Frame::Kind kind) const {
    return HasFrames(stack) && TopOf(stack).frame.kind == kind;
  }
  bool IsInKernel(CodeAddress place) const {
    return interpreter_.NameOf(place.binary).role != Role::kUser;
  }
  Stack WithoutMarks(Stack stack) const;
  bool StartsThread(const PathEffect& effect) const;
  bool GoesToAnotherStack(const PathEnd& end) const;
  uint32_t Missing(uint32_t binary) {
    return interpreter_.NumberOf({{Frame::Kind::kMissing, binary}});
  }

  Move Return(Stack stack, CodeAddress to);
  Move Jump(Stack stack, CodeAddress from, CodeAddress to);
  Move ComeFromMissing(Stack stack, CodeAddress from, CodeAddress to);
  Move SwitchGoroutine(Stack stack, CodeAddress to);
  Move Resume(Stack stack, CodeAddress to);
  // Pops up to the innermost frame for which `is_target` holds, and that one.
  std::optional<Stack> Unwind(Stack stack, const auto& is_target) const;
  Move Pop(Stack stack, const FunctionMap::Target& target);
  Move Catch(Stack stack, CodeAddress landing_pad);
  Move LongJump(Stack stack, CodeAddress to);

  PathInterpreter& interpreter_;
  DenseTable<Node> nodes_;
};

}  // namespace etmprof
