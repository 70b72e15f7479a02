// A call pushes a frame, and the return to it pops it. Nothing else is taken on trust: a frame goes
// only if the code shows which one execution went back to, and otherwise the stack is given up.
// docs/architecture.md has the rules.
#include "calls/shadow_stack.h"

namespace etmprof {

using enum Frame::Kind;
using enum ShadowStacks::Move::Outcome;
using Move = ShadowStacks::Move;
using Stack = ShadowStacks::Stack;

ShadowStacks::ShadowStacks(PathInterpreter& interpreter) : interpreter_(interpreter) {
  KeepOnly(kUnknown);
}

Stack ShadowStacks::Push(Stack stack, uint32_t caller) {
  if (const Frame& frame = interpreter_.caller(caller).frame;
      stack == kUnknown && frame.kind != kMissing) {
    const FunctionMap* functions = interpreter_.FunctionsOf(frame.binary);
    if (functions && functions->IsOutermost(frame.offset)) stack = kBare;
  }
  return nodes_.Find({stack, caller}, [&] {
    constexpr uint32_t kBase = 0x9e3779b1;
    const Node& parent = nodes()[stack];
    return Node{{stack, caller},
                parent.depth + !interpreter_.caller(caller).is_mark,
                parent.hash * kBase + static_cast<uint32_t>(Node::Key{1, caller}.Hash() | 1),
                parent.power * kBase};
  });
}

bool ShadowStacks::Holds(Stack inner, Stack stack) const {
  while (HasFrames(inner) && inner > stack) inner = ParentOf(inner);
  return inner == stack;
}

Stack ShadowStacks::KeepOnly(Stack stack) {
  std::vector<uint32_t> callers;
  for (; HasFrames(stack); stack = ParentOf(stack)) callers.push_back(nodes()[stack].key.caller);
  nodes_ = {};
  for (const Stack root : {kUnknown, kBare})
    nodes_.Find({root, PathEffect::kNone},
                [&] { return Node{{root, PathEffect::kNone}, 0, root * 0x85ebca6b, 1}; });
  for (; !callers.empty(); callers.pop_back()) stack = Push(stack, callers.back());
  return stack;
}

Stack ShadowStacks::WithoutMarks(Stack stack) const {
  while (HasFrames(stack) && TopOf(stack).is_mark) stack = ParentOf(stack);
  return stack;
}

// A new thread comes to its first function from the end of clone(), with no call.
bool ShadowStacks::StartsThread(const PathEffect& effect) const {
  for (const PathEffect::BlockRun& run : effect.runs) {
    const Site& range = interpreter_.site(run.range);
    if (interpreter_.FunctionsOf(range.binary)->IsOutermost(range.first)) return true;
    if (run.caller != PathEffect::kNone) break;
  }
  return false;
}

// Exceptions and longjmp move along their own stack. The kernel switches threads, which have
// theirs.
bool ShadowStacks::GoesToAnotherStack(const PathEnd& end) const {
  const CodeAddress from = end.from, to = end.to;
  if (IsInKernel(from) || !interpreter_.FunctionsOf(from.binary)->FollowsStackSwitch(from.address))
    return false;
  FunctionMap* const functions = interpreter_.FunctionsOf(to.binary);
  if (!functions) return true;
  const FunctionMap::Target& target = functions->TargetAt(to.address);
  const bool stays = end.exit == PathEnd::Exit::kJump && from.binary == to.binary &&
                     functions->AreInOneFunction(from.address, to.address);
  return !stays && !target.is_landing_pad && !target.follows_setjmp;
}

Move ShadowStacks::Pop(Stack stack, const FunctionMap::Target& target) {
  if (!target.follows_setjmp) return {ParentOf(stack)};
  Caller mark = TopOf(stack);
  mark.is_mark = true;
  stack = ParentOf(stack);
  for (Stack own = stack; HasFrames(own) && TopOf(own).is_mark; own = ParentOf(own)) {
    if (TopOf(own) == mark) return {stack};
  }
  return {Push(stack, interpreter_.NumberOf(mark))};
}

std::optional<Stack> ShadowStacks::Unwind(Stack stack, const auto& is_target) const {
  for (; HasFrames(stack); stack = ParentOf(stack)) {
    if (!TopOf(stack).is_mark && is_target(TopOf(stack))) return ParentOf(stack);
  }
  return std::nullopt;
}

Move ShadowStacks::Catch(Stack stack, CodeAddress landing_pad) {
  const FunctionMap& functions = *interpreter_.FunctionsOf(landing_pad.binary);
  const auto catcher = Unwind(stack, [&](const Caller& caller) {
    return caller.frame.binary == landing_pad.binary && caller.frame.kind != kMissing &&
           functions.Catches(caller.frame.offset, landing_pad.address);
  });
  return catcher ? Move{*catcher} : Move{stack, kLost};
}

// To the innermost frame that called that setjmp.
Move ShadowStacks::LongJump(Stack stack, CodeAddress to) {
  Stack target = stack;  // The whole of a frame's marks stay.
  for (Stack at = stack; HasFrames(at); at = ParentOf(at)) {
    if (!TopOf(at).is_mark) {
      target = ParentOf(at);
    } else if (TopOf(at).resumption() == to) {
      return {target, kGuessed};
    }
  }
  return {stack, kLost};
}

Move ShadowStacks::Return(Stack stack, CodeAddress to) {
  stack = WithoutMarks(stack);
  FunctionMap* const functions = interpreter_.FunctionsOf(to.binary);
  if (!functions) {
    if (stack == kUnknown) return {stack, kLearned, Missing(to.binary)};
    if (HasOnTop(stack, kMissing)) return {ParentOf(stack)};
    return {stack, HasOnTop(stack, kInterrupt) ? kFollowed : kContradicted};
  }
  const FunctionMap::Target& target = functions->TargetAt(to.address);
  if (target.is_landing_pad) return Catch(stack, to);
  if (target.ends_goroutine && stack == kUnknown)
    return {stack, kLearned, interpreter_.NumberOf({{kCall, to.binary, to.address}, 0, true})};
  if (target.ends_goroutine) return {stack, stack == kBare ? kFollowed : kContradicted};
  if (HasOnTop(stack, kMissing)) stack = ParentOf(stack);  // That code had made a tail call.
  if (HasOnTop(stack, kCall) && TopOf(stack).resumption() == to) return Pop(stack, target);
  if (target.follows_setjmp) return LongJump(stack, to);
  // A signal's handler returns to code that asks the kernel to resume.
  if (!target.call) return {stack, HasOnTop(stack, kInterrupt) ? kFollowed : kLost};
  if (stack != kUnknown) return {stack, kContradicted};
  return {stack, kLearned, interpreter_.NumberOf({{kCall, to.binary, *target.call}, to.address})};
}

Move ShadowStacks::Jump(Stack stack, CodeAddress from, CodeAddress to) {
  FunctionMap* const functions = interpreter_.FunctionsOf(to.binary);
  // After a callback's tail call, the missing code returns to itself unseen.
  if (!functions) {
    stack = WithoutMarks(stack);
    return {HasOnTop(stack, kMissing) ? ParentOf(stack) : stack};
  }
  const FunctionMap::Target& target = functions->TargetAt(to.address);
  if (target.is_entry)
    return {stack, HasFrames(stack) && functions->IsOutermost(to.address) ? kLost : kEntered};
  if (from.binary == to.binary && functions->AreInOneFunction(from.address, to.address))
    return {stack};
  if (target.is_landing_pad) return Catch(stack, to);
  if (target.follows_setjmp) return LongJump(stack, to);
  if (!target.call) return {stack};
  const auto caller = Unwind(stack, [&](const Caller& any) { return any.resumption() == to; });
  return caller ? Move{*caller} : Move{stack, kLost};
}

// The trace does not say which goroutine is resumed, but for one whose stack has just been grown:
// its function called morestack, that newstack, and that gogo.
Move ShadowStacks::SwitchGoroutine(Stack stack, CodeAddress to) {
  FunctionMap* const functions = interpreter_.FunctionsOf(to.binary);
  if (functions && functions->TargetAt(to.address).is_entry) return {kBare, kEntered};
  Stack caller = stack;
  for (int frames = 0; frames < 2 && HasFrames(caller); ++frames) caller = ParentOf(caller);
  const bool has_grown = HasFrames(caller) && TopOf(caller).resumption() == to;
  return has_grown ? Move{ParentOf(caller)} : Move{stack, kLost};
}

Move ShadowStacks::ComeFromMissing(Stack stack, CodeAddress from, CodeAddress to) {
  if (IsInKernel(from) && !IsInKernel(to)) return Resume(stack, to);
  FunctionMap* const functions = interpreter_.FunctionsOf(to.binary);
  if (!functions) return {stack};
  const FunctionMap::Target& target = functions->TargetAt(to.address);
  if (target.is_landing_pad) return Catch(stack, to);
  stack = WithoutMarks(stack);
  if (HasFrames(stack) && TopOf(stack).resumption() == to) return Pop(stack, target);
  if (target.is_entry) {
    return functions->IsOutermost(to.address) ? Move{stack, kLost}
                                              : Move{Push(stack, Missing(from.binary)), kEntered};
  }
  // It may have caught an exception that a callback threw.
  const auto deeper =
      Unwind(stack, [&](const Caller& caller) { return caller.resumption() == to; });
  return deeper && !target.follows_setjmp ? Move{*deeper} : Return(stack, to);
}

Move ShadowStacks::Resume(Stack stack, CodeAddress to) {
  if (!HasOnTop(stack, kInterrupt)) return {stack, kLost};
  // The kernel may restart a system call, or emulate an instruction. After a signal's handler, two
  // frames go.
  for (const Stack top : {stack, ParentOf(stack)}) {
    if (!HasOnTop(top, kInterrupt) || TopOf(top).frame.binary != to.binary) continue;
    if (std::abs(static_cast<int64_t>(to.address - TopOf(top).resumes_at)) <= 4)
      return {ParentOf(top)};
  }
  FunctionMap* const functions = interpreter_.FunctionsOf(to.binary);
  if (!functions) return {stack, kLost};
  if (IsInKernel(to)) {  // It mends a fault by going on elsewhere in the function.
    const Frame& top = TopOf(stack).frame;
    const bool is_mended =
        top.binary == to.binary && functions->AreInOneFunction(top.offset, to.address);
    return is_mended ? Move{ParentOf(stack)} : Move{stack, kLost};
  }
  // With no frame known, this may as well be the return from a handler, to a function's entry.
  const bool is_handler = ParentOf(stack) != kUnknown && functions->TargetAt(to.address).is_entry &&
                          !functions->IsOutermost(to.address);
  return {stack, is_handler ? kFollowed : kLost};
}

Move ShadowStacks::Exit(Stack stack, const PathEnd& end) {
  // Deeper than any real stack, so these calls were never meant to return.
  constexpr uint32_t kDeepest = 1'000'000;
  if (nodes()[stack].depth > kDeepest) return {kUnknown, kLost};
  const CodeAddress to = end.to;
  switch (end.exit) {
    case PathEnd::Exit::kOnward: return {stack, kEntered};
    case PathEnd::Exit::kReturn:
      if (GoesToAnotherStack(end)) break;
      return Return(stack, to);
    case PathEnd::Exit::kJump:
      if (!GoesToAnotherStack(end)) return Jump(stack, end.from, to);
      if (interpreter_.FunctionsOf(end.from.binary)->is_go()) return SwitchGoroutine(stack, to);
      break;
    case PathEnd::Exit::kFromMissing: return ComeFromMissing(stack, end.from, to);
    case PathEnd::Exit::kStop:
      // In a kernel that is not at hand, the return from it would not be seen.
      if (IsInKernel(to) && !interpreter_.FunctionsOf(to.binary)) return {stack};
      return {
          Push(stack, interpreter_.NumberOf({{kInterrupt, to.binary, to.address}, to.address}))};
    case PathEnd::Exit::kExceptionReturn:
      while (HasFrames(stack) && !HasOnTop(stack, kInterrupt)) stack = ParentOf(stack);
      return Resume(stack, to);
    case PathEnd::Exit::kLost: break;
  }
  return {stack, kLost};
}

Move ShadowStacks::Bridge(Stack stack, const Fragment& before, const Fragment& after) {
  const CodeAddress from = interpreter_.Placed(before.end), to = interpreter_.Placed(after.start);
  if (before.ending != Fragment::End::kStopped)
    return from == to ? Move{stack} : ComeFromMissing(stack, from, to);
  return IsInKernel(from) && !interpreter_.FunctionsOf(from.binary) && from == to
             ? Move{stack}
             : Resume(stack, to);
}

}  // namespace etmprof
