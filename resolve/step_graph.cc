#include "resolve/step_graph.h"

namespace etmprof {

void StepGraph::Add(Place place) {
  places_.push_back(place);
  addresses_.push_back(place.first ? place.first->code().Linked(place.second) : 0);
  steps_.resize(steps_.size() + (1 << kAtoms));
}

StepGraph::Node StepGraph::NodeAt(BlockGraph& blocks, uint64_t start) {
  constexpr size_t kMostNodes = 1 << 22;  // Further code is walked an atom at a time.
  const Place place(&blocks, start);
  if (const auto known = nodes_.find(place); known != nodes_.end()) return known->second;
  if (places_.size() == kMostNodes) return kNowhere;
  Add(place);
  return nodes_[place] = places_.size() - 1;
}

StepGraph::Step StepGraph::Learn(size_t index) {
  const auto [blocks, start] = places_[index >> kAtoms];
  if (!blocks || steps_[index].is_known) return steps_[index];
  Step step{.is_known = true};
  uint32_t at = blocks->IndexOf(start);
  while (step.atoms < kAtoms && !step.is_indirect) {
    const bool atom = index >> step.atoms & 1;
    const Block block = blocks->BlockOf(at);
    const uint32_t end = blocks->EndOf(BlockGraph::EdgeOf(at, atom));
    if (!BlockGraph::IsBlock(end) && end != BlockGraph::kIndirectTarget) break;
    if (block.exit.is_call && (atom || block.IsTakenEitherWay())) {
      const Node returns_to = step.pushed ? kNowhere : NodeAt(*blocks, block.after());
      if (!returns_to) break;
      step.pushed = returns_to;
      step.calls_indirectly = end == BlockGraph::kIndirectTarget;
    }
    ++step.atoms;
    step.is_indirect = end == BlockGraph::kIndirectTarget;
    at = end;
  }
  if (!step.is_indirect) step.next = NodeAt(*blocks, blocks->BlockOf(at).start);
  return steps_[index] = step;
}

}  // namespace etmprof
