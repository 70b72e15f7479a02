// Folded stacks, as flamegraph.pl and speedscope read them: `outer;inner COUNT`.
#include <fmt/format.h>
#include <re2/re2.h>

#include <map>
#include <ranges>

#include "io/error.h"
#include "io/printable.h"
#include "profile/stacked_binaries.h"
#include "symbolize/stacks/call_tree.h"

namespace etmprof {
namespace {

// The format has no escapes. A number after a last space would pass for a count.
std::string FrameName(const std::string& name) {
  static const RE2 kCount(R"( ([\d.]*)$)", RE2::Latin1);
  std::string text = Printable(name);
  std::ranges::replace(text, ';', ':');
  RE2::Replace(&text, kCount, R"(_\1)");
  return text;
}

// Functions of one name in several binaries are one frame here.
struct NamedNode {
  uint64_t instructions = 0;
  std::map<std::string_view, uint32_t> children;
};

std::string Lines(const std::vector<NamedNode>& nodes) {
  constexpr size_t kMostBytes = size_t{2} << 30;
  struct Visit {
    uint32_t node;
    std::string_view name;
    size_t callers_size;
  };
  std::string text, stack;
  for (std::vector<Visit> visits = {{}}; !visits.empty();) {
    const auto [index, name, callers_size] = visits.back();
    visits.pop_back();
    stack.resize(callers_size);
    stack.append(stack.empty() ? "" : ";").append(name);
    const NamedNode& node = nodes[index];
    if (node.instructions)
      fmt::format_to(std::back_inserter(text), "{} {}\n", stack, node.instructions);
    if (text.size() > kMostBytes)
      throw Error(
          "the folded stacks pass the limit of 2 GiB. Use --format pprof, or choose with --binary");
    for (const auto& [callee, child] : std::views::reverse(node.children))
      visits.push_back({child, callee, stack.size()});
  }
  return text;
}

}  // namespace

ProfileFile WriteFolded(std::span<Subject> subjects, const ProfileOptions& options) {
  CallTree tree(StackedBinaries(subjects));
  for (CallTree::Function& function : tree.functions) function.name = FrameName(function.name);
  std::vector<NamedNode> named(1);
  std::vector<uint32_t> numbers;
  numbers.reserve(tree.nodes.size());
  for (const CallTree::Node& node : tree.nodes) {
    auto& siblings = named[node.parent == CallTree::kNoParent ? 0 : numbers[node.parent]].children;
    const uint32_t number =
        siblings.try_emplace(tree.functions[node.function].name, named.size()).first->second;
    if (number == named.size()) named.emplace_back();
    AddTo(named[number].instructions, node.instructions);
    numbers.push_back(number);
  }
  return {
      .content = Lines(named),
      .notes = std::move(tree.problems),
      .usage = {fmt::format("flamegraph.pl --countname instructions {} >flame.svg", options.file)}};
}

}  // namespace etmprof
