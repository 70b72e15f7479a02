#include "symbolize/stacks/source_stacks.h"

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "symbolize/stacks/place_finder.h"

namespace etmprof {
namespace {

// Calls `take(node, key, count)` for each row, and for what they leave of the section's counts.
template <class Key>
void ForEachRow(const Counts<InContext<Key>>& rows, const Counts<Key>& flat, const auto& take) {
  std::vector<std::pair<Key, uint64_t>> left(flat.begin(), flat.end());
  for (const auto& [at, count] : rows) {
    const auto total = std::ranges::lower_bound(left, at.key, {}, &std::pair<Key, uint64_t>::first);
    const uint64_t part =
        total != left.end() && total->first == at.key ? std::min(count, total->second) : 0;
    if (!part) continue;
    total->second -= part;
    take(at.node, at.key, part);
  }
  for (const auto& [key, count] : left) {
    if (count) take(Contexts::kUnknownRoot, key, count);
  }
}

class Builder {
 public:
  Builder(SourceStacks& stacks, std::span<const StackedBinary> binaries)
      : stacks_(stacks), binaries_(binaries), book_(stacks) {
    for (const StackedBinary& binary : binaries) finders_.emplace_back(binary, book_);
  }

  void AddCounts(size_t index) {
    const auto& [section, execution] = binaries_[index];
    AddCallers(section->contexts);
    ForEachRow(section->contexts.ranges(), section->ranges,
               [&](uint32_t context, const Range& range, uint64_t count) {
                 AddRange(index, CallersOf(context), range, count);
               });
    ForEachRow(section->contexts.calls(), section->branches,
               [&](uint32_t context, const Branch& branch, uint64_t count) {
                 AddCall(index, context, branch, count);
               });
  }

 private:
  uint32_t Child(uint32_t parent, uint32_t place) {
    // Frames in code that has no names are one frame.
    if (parent != SourceStacks::kNoParent && stacks_.nodes[parent].place == place &&
        !stacks_.functions[stacks_.places[place].lines[0].function].section)
      return parent;
    const auto [entry, is_new] = children_.try_emplace({parent, place}, stacks_.nodes.size());
    if (is_new) stacks_.nodes.push_back({parent, place});
    return entry->second;
  }

  uint32_t CallersOf(uint32_t context) {
    if (context == Contexts::kThreadRoot) return SourceStacks::kNoParent;
    if (context != Contexts::kUnknownRoot) return callers_[context];
    if (!unknown_) unknown_ = Child(SourceStacks::kNoParent, book_.Bracketed("unknown"));
    return *unknown_;
  }

  std::optional<size_t> IndexOf(const BinaryName& name) const {
    for (size_t i = 0; i < binaries_.size(); ++i) {
      if (binaries_[i].Is(name)) return i;
    }
    return std::nullopt;
  }

  std::optional<ElfAddress> AddressOf(size_t index, uint64_t offset) const {
    return binaries_[index].execution->binary().code->AddressOf({offset});
  }

  void AddCallers(const Contexts& contexts) {
    std::vector<std::optional<size_t>> indexes;
    for (const BinaryName& name : contexts.binaries()) indexes.push_back(IndexOf(name));
    const auto place_of = [&](const Frame& frame) {
      if (frame.kind == Frame::Kind::kCold) return book_.Bracketed("cold");
      const auto index = frame.kind == Frame::Kind::kMissing ? std::nullopt : indexes[frame.binary];
      const auto address = index ? AddressOf(*index, frame.offset) : std::nullopt;
      return address ? finders_[*index].At(*address).place
                     : book_.ForFile(contexts.binaries()[frame.binary].path);
    };
    const auto nodes = contexts.nodes();
    callers_.resize(nodes.size());
    for (size_t i = Contexts::kRoots; i < nodes.size(); ++i)
      callers_[i] = Child(CallersOf(nodes[i].parent), place_of(nodes[i].frame));
  }

  void AddRange(size_t index, uint32_t callers, const Range& range, uint64_t count) {
    const Execution& execution = *binaries_[index].execution;
    const bool has_one_size = execution.binary().code->machine() != Machine::kArm;
    const auto first = AddressOf(index, range.first), last = AddressOf(index, range.last);
    if (!first || !last) return;
    for (ElfAddress at = *first; at <= *last;) {
      const auto [end, place] = finders_[index].At(at);
      const uint64_t size = execution.InstructionSize(at);
      const uint64_t instructions =
          has_one_size ? (std::min(end, *last + 1) - at + size - 1) / size : 1;
      const uint32_t node = Child(callers, place);
      AddTo(stacks_.nodes[node].instructions, Times(instructions, count));
      at = at + size * instructions;
    }
  }

  // A loop that starts at its function's entry makes no calls.
  void AddCall(size_t index, uint32_t context, const Branch& branch, uint64_t count) {
    PlaceFinder& finder = finders_[index];
    const auto from = AddressOf(index, branch.from), to = AddressOf(index, branch.to);
    const FunctionSymbol* callee = to ? finder.SymbolAt(*to) : nullptr;
    if (!callee || callee->address != *to) return;
    const uint32_t place = finder.DeclarationAt(*to);
    if (from && !binaries_[index].execution->InstructionAt(*from).is_call &&
        finder.DeclarationAt(*from) == place)
      return;
    const uint32_t node = Child(CallersOf(context), place);
    AddTo(stacks_.nodes[node].calls, count);
  }

  SourceStacks& stacks_;
  const std::span<const StackedBinary> binaries_;
  PlaceBook book_;
  std::deque<PlaceFinder> finders_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> children_;
  std::optional<uint32_t> unknown_;
  std::vector<uint32_t> callers_;  // The node for each of the current binary's contexts.
};

}  // namespace

SourceStacks::SourceStacks(std::span<const StackedBinary> binaries) {
  Builder builder(*this, binaries);
  for (size_t i = 0; i < binaries.size(); ++i) builder.AddCounts(i);
}

}  // namespace etmprof
