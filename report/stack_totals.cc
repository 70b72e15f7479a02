#include "report/stack_totals.h"

#include <absl/container/flat_hash_map.h>

namespace etmprof {
namespace {

constexpr uint32_t kNone = CallTree::kNoParent;

std::vector<StackedBinary> StackedBinaries(const Overview& overview) {
  std::vector<StackedBinary> binaries;
  for (const Overview::Binary& binary : overview.binaries) {
    if (const auto& execution = binary.examined->execution)
      binaries.push_back({&binary.examined->section, &*execution});
  }
  return binaries;
}

std::vector<StackTotals::Function> Matched(const CallTree& tree, const Overview& overview) {
  absl::flat_hash_map<const Section*, size_t> binaries;
  for (const Overview::Binary& binary : overview.binaries)
    binaries.emplace(&binary.examined->section, binaries.size());
  absl::flat_hash_map<const FunctionSymbol*, size_t> flat;
  for (size_t i = 0; i < overview.functions.size(); ++i) {
    if (overview.functions[i].symbol) flat.emplace(overview.functions[i].symbol, i);
  }
  const auto find = [](const auto& indexes, const auto* key) {
    const auto found = indexes.find(key);
    return found == indexes.end() ? std::nullopt : std::optional(found->second);
  };
  std::vector<StackTotals::Function> functions;
  functions.reserve(tree.functions.size());
  for (const CallTree::Function& function : tree.functions) {
    functions.push_back({find(binaries, function.section), find(flat, function.symbol)});
    flat.erase(function.symbol);  // Functions that the linker folded share one.
  }
  return functions;
}

// Calls `visit(node, true)` before a node's descendants, and `visit(node, false)` after them.
void WalkDepthFirst(const std::vector<CallTree::Node>& nodes, const auto& visit) {
  std::vector<uint32_t> first_child(nodes.size(), kNone), next_sibling(nodes.size());
  uint32_t node = kNone;
  for (uint32_t i = 0; i < nodes.size(); ++i)
    next_sibling[i] =
        std::exchange(nodes[i].parent == kNone ? node : first_child[nodes[i].parent], i);
  for (bool enters = true; node != kNone;) {
    visit(node, enters);
    const uint32_t next = enters ? first_child[node] : next_sibling[node];
    if (next == kNone && !enters) node = nodes[node].parent;
    if (next != kNone) node = next;
    enters = next != kNone;
  }
}

}  // namespace

StackTotals::StackTotals(const Overview& overview)
    : tree(StackedBinaries(overview)),
      inclusive(tree.nodes.size()),
      functions(Matched(tree, overview)) {
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> edge_numbers;
  std::vector<uint32_t> edge_to(tree.nodes.size(), kNone);
  for (size_t i = tree.nodes.size(); i-- > 0;) {
    const auto& [parent, function, own, calls] = tree.nodes[i];
    AddTo(inclusive[i], own);
    AddTo(parent == kNone ? instructions : inclusive[parent], inclusive[i]);
    AddTo(functions[function].own, own);
    AddTo(functions[function].calls, calls);
    if (parent == kNone) continue;
    const uint32_t caller = tree.nodes[parent].function;
    const auto [entry, is_new] = edge_numbers.try_emplace({caller, function}, edges.size());
    if (is_new) edges.push_back({caller, function});
    edge_to[i] = entry->second;
    AddTo(edges[entry->second].calls, calls);
  }

  // Only the outermost frame of a function, or of an edge, adds to its inclusive count.
  std::vector<uint32_t> function_depths(functions.size()), edge_depths(edges.size());
  WalkDepthFirst(tree.nodes, [&](uint32_t node, bool enters) {
    const auto count = [&](uint32_t& depth, uint64_t& total) {
      if (enters && depth == 0) AddTo(total, inclusive[node]);
      depth = enters ? depth + 1 : depth - 1;
    };
    const uint32_t function = tree.nodes[node].function, edge = edge_to[node];
    count(function_depths[function], functions[function].inclusive);
    if (edge != kNone) count(edge_depths[edge], edges[edge].inclusive);
  });
}

}  // namespace etmprof
