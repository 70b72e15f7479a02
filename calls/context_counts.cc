#include "calls/context_counts.h"

#include <absl/container/flat_hash_map.h>

#include <atomic>

#include "calls/stack_walker.h"
#include "io/worker_pool.h"

namespace etmprof {
namespace {

using Stack = ShadowStacks::Stack;

// Past so many frames, a call that is already on the stack leads back to that frame.
constexpr uint32_t kFoldingDepth = 128;

// The stacks with no marks, and deep recursion folded. Each frame is still called by the one before
// it.
class FoldedStacks {
 public:
  FoldedStacks(const PathInterpreter& interpreter, const ShadowStacks& stacks)
      : folded_(stacks.nodes().size()) {
    for (Stack stack = 0; stack < folded_.size(); ++stack) {
      ShadowStacks::Node node = stacks.nodes()[stack];
      if (ShadowStacks::HasFrames(stack)) node.key.parent = folded_[node.key.parent];
      if (ShadowStacks::HasFrames(stack) && interpreter.caller(node.key.caller).is_mark) {
        folded_[stack] = node.key.parent;
        continue;
      }
      Stack same = node.depth > kFoldingDepth ? node.key.parent : ShadowStacks::kUnknown;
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
  ContextCopier(PathInterpreter& interpreter, const FoldedStacks& stacks)
      : interpreter_(interpreter), stacks_(stacks) {}

  uint32_t NodeOf(Stack stack) {
    std::vector<Stack> missing;
    for (; !nodes_.contains(stack); stack = stacks_.node(stack).key.parent)
      missing.push_back(stack);
    uint32_t node = nodes_[stack];
    for (; !missing.empty(); missing.pop_back()) {
      Frame frame = interpreter_.caller(stacks_.node(missing.back()).key.caller).frame;
      if (!interpreter_.FunctionsOf(frame.binary)) frame = {Frame::Kind::kMissing, frame.binary};
      const auto [binary, is_new] = binaries_.try_emplace(frame.binary);
      if (is_new) binary->second = contexts.AddBinary(interpreter_.NameOf(frame.binary));
      frame.binary = binary->second;
      node = nodes_[missing.back()] = contexts.AddNode(node, frame);
    }
    return node;
  }

  Contexts contexts;

 private:
  PathInterpreter& interpreter_;
  const FoldedStacks& stacks_;
  absl::flat_hash_map<Stack, uint32_t> nodes_ = {{ShadowStacks::kUnknown, Contexts::kUnknownRoot},
                                                 {ShadowStacks::kBare, Contexts::kThreadRoot}};
  absl::flat_hash_map<uint32_t, uint32_t> binaries_;
};

// Counts sites by stack, and turns them into each binary's contexts.
class ContextCounts : public RunListener {
 public:
  ContextCounts(PathInterpreter& interpreter, const ShadowStacks& stacks)
      : interpreter_(interpreter), stacks_(stacks) {}

  void OnRun(Stack stack, uint32_t site, int64_t count) override {
    const Count::Key key{stack, site};
    const uint32_t index = counts_.Find(key, [&] { return Count{key}; });
    counts_.entries()[index].count += count;
  }

  void OnRenumbering() override { Flush(Contexts::kMostRows / 4); }
  size_t rows() const { return counts_.entries().size(); }
  // Sections that have nothing but contexts.
  std::vector<Section> Take();

 private:
  // What has been added since the last time is cut to so many rows for each binary.
  void Flush(size_t most_rows);

  struct Count {
    struct Key {
      ShadowStacks::Stack stack;
      uint32_t site;

      bool operator==(const Key&) const = default;
      // Sites that first ran together get neighbouring slots.
      uint64_t Hash() const {
        return (std::bit_cast<uint64_t>(Key{stack, site / 4}) * 0x9e3779b97f4a7c15 >> 32) +
               site % 4;
      }
    } key;
    int64_t count = 0;
  };

  PathInterpreter& interpreter_;
  const ShadowStacks& stacks_;
  DenseTable<Count> counts_;
  std::map<uint32_t, Contexts> flushed_;  // By binary.
};

void ContextCounts::Flush(size_t most_rows) {
  const FoldedStacks folded(interpreter_, stacks_);
  std::map<uint32_t, ContextCopier> copiers;
  for (const auto& [key, count] : counts_.entries()) {
    if (!count) continue;
    const Site& site = interpreter_.site(key.site);
    ContextCopier& copier = copiers.try_emplace(site.binary, interpreter_, folded).first->second;
    const uint32_t node = copier.NodeOf(folded.Of(key.stack));
    if (site.is_call) {
      copier.contexts.Add(node, Branch{site.first, site.second}, count);
    } else {
      copier.contexts.Add(node, Range{site.first, site.second}, count);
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

std::vector<Section> ContextCounts::Take() {
  Flush(Contexts::kMostRows);
  std::vector<Section> sections;
  for (auto& [binary, contexts] : std::exchange(flushed_, {})) {
    const auto& [path, build_id, role] = interpreter_.NameOf(binary);
    sections.push_back({.label = {.path = path, .build_id = build_id, .role = role},
                        .contexts = std::move(contexts)});
  }
  return sections;
}

// Thrown by a walker that would have to cut its contexts.
struct NeedsCutting {};

class UncutCounts : public ContextCounts {
 public:
  using ContextCounts::ContextCounts;
  void OnRenumbering() override { throw NeedsCutting(); }
};

// Each walker has to learn the paths for itself, so a short journal is not worth another.
size_t WalkersFor(std::span<const Chain> chains, size_t threads) {
  constexpr size_t kMostWalkers = 4, kFewestWords = 20'000;
  size_t words = 0;
  for (const Chain& chain : chains) {
    for (const Link& link : chain) words += link.fragment->words;
  }
  return std::min({words / kFewestWords, chains.size(), threads, kMostWalkers});
}

// Exact counts are the same however the chains are shared out, but what is cut is not. So this
// gives up unless all walkers together stay within the bounds at which one would start to cut.
std::optional<std::vector<Section>> CountSideBySide(std::span<const Chain> chains, size_t walkers,
                                                    const Journal& journal, BinaryFinder& finder,
                                                    const KernelReadings& kernel) {
  std::vector<std::vector<Section>> results(walkers);
  const size_t most_stacks = StackWalker::kMostStacks / walkers;
  std::atomic<size_t> next_chain = 0;
  std::atomic<bool> has_given_up = false;
  WorkerPool pool(walkers);
  try {
    for (std::vector<Section>& result : results) {
      pool.Submit([&](size_t) {
        PathInterpreter interpreter(journal, finder, kernel);
        ShadowStacks stacks(interpreter);
        UncutCounts counts(interpreter, stacks);
        StackWalker walker(journal, interpreter, stacks, &counts, most_stacks);
        for (size_t i = next_chain++; i < chains.size() && !has_given_up; i = next_chain++)
          walker.Count(chains[i]);
        if (has_given_up) return;
        walker.Finish();
        if (stacks.nodes().size() > most_stacks || counts.rows() > Contexts::kMostRows / walkers)
          throw NeedsCutting();
        result = counts.Take();
      });
    }
    pool.Finish();
  } catch (const NeedsCutting&) {
    has_given_up = true;
    return std::nullopt;
  }
  std::vector<Section> sections;
  for (std::vector<Section>& part : results) std::ranges::move(part, std::back_inserter(sections));
  return sections;
}

}  // namespace

std::vector<Section> CountContexts(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel, size_t threads) {
  const std::vector<Chain> chains = ChainsOf(journal);
  if (const size_t walkers = WalkersFor(chains, threads); walkers > 1) {
    if (auto sections = CountSideBySide(chains, walkers, journal, finder, kernel))
      return std::move(*sections);
  }
  PathInterpreter interpreter(journal, finder, kernel);
  ShadowStacks stacks(interpreter);
  ContextCounts counts(interpreter, stacks);
  StackWalker walker(journal, interpreter, stacks, &counts);
  for (const Chain& chain : chains) walker.Count(chain);
  walker.Finish();
  return counts.Take();
}

}  // namespace etmprof
