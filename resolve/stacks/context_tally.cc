#include "resolve/stacks/context_tally.h"

#include <absl/container/flat_hash_map.h>

namespace etmprof {
namespace {

using Stack = ShadowStacks::Stack;

// The stacks with no marks, and deep recursion folded. Each frame is still called by the one before
// it.
class FoldedStacks {
 public:
  FoldedStacks(const Router& router, const ShadowStacks& stacks) : folded_(stacks.nodes().size()) {
    for (Stack stack = 0; stack < folded_.size(); ++stack) {
      ShadowStacks::Node node = stacks.nodes()[stack];
      if (ShadowStacks::HasFrames(stack)) node.key.parent = folded_[node.key.parent];
      if (ShadowStacks::HasFrames(stack) && router.caller(node.key.caller).is_mark) {
        folded_[stack] = node.key.parent;
        continue;
      }
      Stack same =
          node.depth > ContextTally::kFoldingDepth ? node.key.parent : ShadowStacks::kUnknown;
      while (ShadowStacks::HasFrames(same) && nodes_[same].key.caller != node.key.caller)
        same = nodes_[same].key.parent;
      folded_[stack] = ShadowStacks::HasFrames(same) ? same : nodes_.size();
      if (!ShadowStacks::HasFrames(same)) nodes_.push_back(node);
    }
  }

  Stack Of(Stack stack) const { return folded_[stack]; }
  const ShadowStacks::Node& node(Stack folded) const { return nodes_[folded]; }

 private:
  std::vector<Stack> folded_;
  std::vector<ShadowStacks::Node> nodes_;
};

// Copies stacks into one binary's contexts, as they are needed.
class ContextCopier {
 public:
  ContextCopier(Router& router, const FoldedStacks& stacks) : router_(router), stacks_(stacks) {}

  uint32_t NodeOf(Stack stack) {
    std::vector<Stack> missing;
    for (; !nodes_.contains(stack); stack = stacks_.node(stack).key.parent)
      missing.push_back(stack);
    uint32_t node = nodes_[stack];
    for (; !missing.empty(); missing.pop_back()) {
      Frame frame = router_.caller(stacks_.node(missing.back()).key.caller).frame;
      if (!router_.OutlineOf(frame.binary)) frame = {Frame::Kind::kMissing, frame.binary};
      const auto [binary, is_new] = binaries_.try_emplace(frame.binary);
      if (is_new) binary->second = contexts.AddBinary(router_.NameOf(frame.binary));
      frame.binary = binary->second;
      node = nodes_[missing.back()] = contexts.AddNode(node, frame);
    }
    return node;
  }

  Contexts contexts;

 private:
  Router& router_;
  const FoldedStacks& stacks_;
  absl::flat_hash_map<Stack, uint32_t> nodes_ = {{ShadowStacks::kUnknown, Contexts::kUnknownRoot},
                                                 {ShadowStacks::kBare, Contexts::kThreadRoot}};
  absl::flat_hash_map<uint32_t, uint32_t> binaries_;
};

}  // namespace

void ContextTally::Flush(size_t most_rows) {
  const FoldedStacks folded(router_, stacks_);
  std::map<uint32_t, ContextCopier> copiers;
  for (const auto& [key, count] : counts_.entries()) {
    if (!count) continue;
    const Row& row = router_.row(key.row);
    ContextCopier& copier = copiers.try_emplace(row.binary, router_, folded).first->second;
    const uint32_t node = copier.NodeOf(folded.Of(key.stack));
    if (row.is_call) {
      copier.contexts.Add(node, Branch{row.first, row.second}, count);
    } else {
      copier.contexts.Add(node, Range{row.first, row.second}, count);
    }
  }
  counts_ = {};
  for (auto& [binary, copier] : copiers) {
    copier.contexts.Cut(most_rows);
    Contexts& sum = flushed_[binary];
    sum.Add(std::move(copier.contexts));
    if (sum.rows_held() > 2 * Contexts::kMostRows) sum.Cut(Contexts::kMostRows);
  }
}

std::vector<Section> ContextTally::Take() {
  Flush(Contexts::kMostRows);
  std::vector<Section> sections;
  for (auto& [binary, contexts] : std::exchange(flushed_, {})) {
    const auto& [path, build_id, role] = router_.NameOf(binary);
    sections.push_back({.label = {.path = path, .build_id = build_id, .role = role},
                        .contexts = std::move(contexts)});
  }
  return sections;
}

}  // namespace etmprof
