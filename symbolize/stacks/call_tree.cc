#include "symbolize/stacks/call_tree.h"

#include <absl/container/flat_hash_map.h>

namespace etmprof {

CallTree::CallTree(std::span<const StackedBinary> binaries) {
  SourceStacks stacks(binaries);
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> children;
  std::vector<uint32_t> numbers;
  numbers.reserve(stacks.nodes.size());
  for (const auto& [parent, place, instructions, calls] : stacks.nodes) {
    uint32_t node = parent == kNoParent ? kNoParent : numbers[parent];
    for (const SourceStacks::Line& line : stacks.places[place].lines) {
      const auto [entry, is_new] = children.try_emplace({node, line.function}, nodes.size());
      if (is_new) nodes.push_back({node, line.function});
      node = entry->second;
    }
    AddTo(nodes[node].instructions, instructions);
    AddTo(nodes[node].calls, calls);
    numbers.push_back(node);
  }
  functions = std::move(stacks.functions);
  problems = std::move(stacks.problems);
}

}  // namespace etmprof
