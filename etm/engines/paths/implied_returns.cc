#include "etm/engines/paths/implied_returns.h"

#include <utility>

namespace etmprof {

namespace {

// Loops make long runs of atoms with no indirect branch. This takes such a run by steps, from
// `atom` and the block `at`, and moves both on. It leaves the last atom.
void SkipDirectBranches(const Atoms& atoms, uint32_t& atom, uint64_t& at, RuntimeAddress address,
                        BlockGraph& graph, PathSink& sink) {
  StepGraph& steps = sink.steps;
  StepGraph::Node node = steps.NodeAt(graph, at);
  if (node == StepGraph::kNowhere) return;
  const RuntimeAddress base{address.value - steps.AddressOf(node)};
  while (atom + StepGraph::kAtoms < atoms.size()) {
    const StepGraph::Step step = steps.StepFrom(node, atoms.From(atom));
    if (step.next == StepGraph::kNowhere || !step.atoms) break;
    sink.return_stack.PushIf(step.pushed, {base + steps.AddressOf(step.pushed), step.pushed});
    atom += step.atoms;
    node = step.next;
  }
  at = steps.StartOf(node);
}

}  // namespace

bool SplitAtImpliedReturns(TracedPath& traced, Ending ending,
                           std::span<const SourceAddress> sources,
                           const std::function<Owner(RuntimeAddress)>& owner_of, PathSink& sink) {
  using enum InstructionSet;
  ReturnStack& stack = sink.return_stack;
  OwnedAddress& from = traced.from;
  Atoms& part = traced.path.atoms;
  InstructionSet& instruction_set = traced.path.settings.instruction_set;
  const Atoms atoms = std::exchange(part, {});
  uint64_t at = from.InSection() | (instruction_set == kT32);
  auto source = sources.begin();
  BlockGraph* graph = nullptr;
  Block block{};
  const auto in_memory = [&](uint64_t address) {
    return from.address + graph->code().Distance(from.InSection(), address);
  };
  for (uint32_t i = 0; i < atoms.size(); ++i) {
    if (part.empty()) {
      graph = from.owner.binary ? sink.counts.GraphOf(*from.owner.binary, traced.path.settings)
                                : nullptr;
      if (!graph) return false;
    }
    const uint32_t first = i;
    if (constexpr uint32_t kLongRun = 24;
        part.empty() && instruction_set == kA64 && sources.empty() && atoms.size() - i > kLongRun) {
      SkipDirectBranches(atoms, i, at, from.address, *graph, sink);
      part.Append(atoms, first, i);
    }
    block = part.empty() || i != first ? graph->BlockAt(at)
                                       : graph->BlockAfter(block, part.EndsTaken(), at);
    if (source != sources.end() && source->atom == i) {
      // The branches before the one that it names were not taken.
      const RuntimeAddress named = (source++)->address;
      for (; block.instructions && in_memory(block.last) < named;
           block = graph->BlockAt(block.after()))
        part.Append(0, 1);
    }
    const bool taken = atoms[i] || block.IsTakenEitherWay();
    part.Append(taken, 1);
    const RuntimeAddress after = in_memory(block.last) + (block.after() - block.last);
    at = taken && block.exit.kind == Instruction::Kind::kDirect ? block.exit.target : block.after();

    const bool target_is_implied = i + 1 < atoms.size() || ending == Ending::kException;
    if (taken && block.exit.kind == Instruction::Kind::kIndirect && target_is_implied) {
      if (stack.empty()) {
        traced.EndAt(Ending::kGap, {});
        sink.Add(traced);
        from.owner = {.loss = Loss::kUnknownReturn};
        return false;
      }
      const RuntimeAddress marked = stack.Pop().address, target{marked.value & ~1ULL};
      // An exception's return is the last of the atoms, and this one is an ordinary branch.
      const bool ends_in_eret = std::exchange(traced.returns_from_exception, false);
      traced.EndAt(Ending::kAddress, {owner_of(target), target});
      sink.Add(traced);
      traced.returns_from_exception = ends_in_eret;
      part.clear();
      from = traced.to;
      at = from.owner.InSection(marked);
      if (instruction_set != kA64) instruction_set = at & 1 ? kT32 : kA32;
    }
    stack.PushIf(taken && block.exit.is_call, {after});
  }
  return !from.owner.binary || from.owner.binary->code() ||
         (!atoms.empty() && ending != Ending::kException);
}

}  // namespace etmprof
