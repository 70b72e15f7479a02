#include "branchlist/contexts.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace etmprof {
namespace {

template <class Key>
void RescaleRows(Counts<InContext<Key>>& rows, const Counts<Key>& before,
                 const Counts<Key>& after) {
  struct Change {
    uint64_t before = 0, after = 0, done = 0;
    uint64_t Scaled() const { return __uint128_t{std::min(done, before)} * after / before; }
  };
  std::map<Key, Change> changes;
  for (const auto& [key, count] : before) changes[key].before = count;
  for (const auto& [key, count] : after) changes[key].after = count;
  // Running sums are rounded, and not the rows, so that the rows still add up.
  for (const auto& [place, count] : std::exchange(rows, {})) {
    Change& change = changes[place.key];
    if (!change.before) continue;
    const uint64_t earlier = change.Scaled();
    AddTo(change.done, count);
    if (change.Scaled() > earlier) rows.Add(place, change.Scaled() - earlier);
  }
}

void CutDeepFrames(std::vector<Contexts::Node>& nodes) {
  constexpr uint32_t kDeepest = 1000;
  std::vector<uint32_t> depths(nodes.size());
  for (size_t i = Contexts::kRoots; i < nodes.size(); ++i) {
    const uint32_t parent = nodes[i].parent;
    depths[i] = std::min(depths[parent], kDeepest) + 1;
    if (depths[i] > kDeepest)
      nodes[i] = {depths[parent] > kDeepest ? nodes[parent].parent : parent, {Frame::Kind::kCold}};
  }
}

}  // namespace

uint32_t Contexts::AddBinary(BinaryName name) {
  binaries_.push_back(std::move(name));
  return binaries_.size() - 1;
}

uint32_t Contexts::AddNode(uint32_t parent, Frame frame) {
  if (nodes_.empty()) nodes_ = {{kUnknownRoot}, {kThreadRoot}};
  nodes_.push_back({parent, frame});
  return nodes_.size() - 1;
}

void Contexts::Add(Contexts other) {
  if (other.rows_held() > rows_held()) std::swap(*this, other);
  if (other.empty()) return;
  const uint32_t first_binary = binaries_.size();
  std::ranges::move(other.binaries_, std::back_inserter(binaries_));
  std::vector<uint32_t> numbers = {kUnknownRoot, kThreadRoot};
  for (size_t i = kRoots; i < other.nodes_.size(); ++i) {
    auto [parent, frame] = other.nodes_[i];
    frame.binary += first_binary;
    numbers.push_back(AddNode(numbers[parent], frame));
  }
  for (const auto& [at, count] : other.ranges_.Unsettled()) Add(numbers[at.node], at.key, count);
  for (const auto& [at, count] : other.calls_.Unsettled()) Add(numbers[at.node], at.key, count);
  if (nodes_.size() + rows_held() > 2 * settled_size_) Settled();
}

std::vector<bool> Contexts::NodesInUse() const {
  std::vector<bool> is_used(nodes_.size());
  for (const auto& row : ranges_.Unsettled()) is_used[row.first.node] = true;
  for (const auto& row : calls_.Unsettled()) is_used[row.first.node] = true;
  for (size_t i = nodes_.size(); i-- > kRoots;) {
    if (is_used[i]) is_used[nodes_[i].parent] = true;
  }
  return is_used;
}

// As with sections, a build id alone names a binary, and its least path stands for the others.
std::vector<uint32_t> Contexts::SortBinaries(const std::vector<bool>& is_used) const {
  std::vector<bool> is_named(binaries_.size());
  for (size_t i = kRoots; i < nodes_.size(); ++i) {
    if (is_used[i] && nodes_[i].frame.kind != Frame::Kind::kCold)
      is_named[nodes_[i].frame.binary] = true;
  }
  std::vector<uint32_t> order, numbers(binaries_.size());
  for (uint32_t i = 0; i < binaries_.size(); ++i) {
    if (is_named[i]) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](uint32_t i) {
    return std::tie(binaries_[i].build_id, binaries_[i].path, binaries_[i].role);
  });
  std::vector<BinaryName> sorted;
  for (const uint32_t i : order) {
    const BinaryName& name = binaries_[i];
    if (sorted.empty() || sorted.back().build_id != name.build_id ||
        (name.build_id.empty() && sorted.back().path != name.path))
      sorted.push_back(name);
    numbers[i] = sorted.size() - 1;
  }
  binaries_ = std::move(sorted);
  return numbers;
}

void Contexts::Renumber(const std::vector<uint32_t>& numbers) const {
  const auto renumber = [&](auto& rows) {
    const auto old = std::exchange(rows, {});
    rows.reserve(old.rows_held());
    for (const auto& [at, count] : old.Unsettled()) rows.Add({numbers[at.node], at.key}, count);
    rows.Settle();
  };
  renumber(ranges_);
  renumber(calls_);
}

// The canonical form has no node twice and none without rows under it. Nodes are in the order of
// their depth, their parent and their frame.
const Contexts& Contexts::Settled() const {
  if (settled_size_ == nodes_.size() + rows_held()) return *this;
  if (nodes_.empty()) nodes_ = {{kUnknownRoot}, {kThreadRoot}};
  CutDeepFrames(nodes_);
  const std::vector<bool> is_used = NodesInUse();
  const std::vector<uint32_t> binaries = SortBinaries(is_used);
  std::vector<uint32_t> depths(nodes_.size());
  std::vector<std::vector<std::pair<Node, uint32_t>>> levels;
  for (uint32_t i = kRoots; i < nodes_.size(); ++i) {
    if (!is_used[i]) continue;
    auto [parent, frame] = nodes_[i];
    frame.binary = frame.kind == Frame::Kind::kCold ? 0 : binaries[frame.binary];
    depths[i] = depths[parent] + 1;
    if (levels.size() < depths[i]) levels.emplace_back();
    levels[depths[i] - 1].push_back({{parent, frame}, i});
  }
  std::vector<uint32_t> numbers(nodes_.size());
  numbers[kThreadRoot] = kThreadRoot;
  nodes_.resize(empty() ? 0 : kRoots);
  for (auto& level : levels) {
    for (auto& [node, old] : level) node.parent = numbers[node.parent];
    std::ranges::sort(level);
    for (const auto& [node, old] : level) {
      if (nodes_.size() == kRoots || nodes_.back() != node) nodes_.push_back(node);
      numbers[old] = nodes_.size() - 1;
    }
  }
  Renumber(numbers);
  settled_size_ = nodes_.size() + rows_held();
  return *this;
}

uint64_t Contexts::WholeVolume() const {
  std::vector<bool> is_whole(nodes().size());
  for (size_t i = kThreadRoot; i < nodes_.size(); ++i)
    is_whole[i] = i == kThreadRoot ||
                  (is_whole[nodes_[i].parent] && nodes_[i].frame.kind != Frame::Kind::kCold);
  uint64_t volume = 0;
  for (const auto& [at, count] : ranges_) {
    if (is_whole[at.node]) AddTo(volume, Times(SizeOf(at.key), count));
  }
  return volume;
}

// Keeps the nodes with the largest inclusive counts, as far as they have so many rows.
void Contexts::KeepHottest(size_t rows) {
  std::vector<uint64_t> volumes(nodes_.size());
  std::vector<uint32_t> sizes(nodes_.size(), 1), order(nodes_.size() - kRoots);
  for (const auto& [at, count] : ranges_) {
    AddTo(volumes[at.node], Times(SizeOf(at.key), count));
    ++sizes[at.node];
  }
  for (const auto& row : calls_) ++sizes[row.first.node];
  for (size_t i = nodes_.size(); i-- > kRoots;) AddTo(volumes[nodes_[i].parent], volumes[i]);
  std::iota(order.begin(), order.end(), kRoots);
  // Being stable, it keeps each parent before its children.
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t i) { return volumes[i]; });
  std::vector<bool> stays(nodes_.size());
  stays[kUnknownRoot] = stays[kThreadRoot] = true;
  for (size_t i = 0, kept = 0; i < order.size() && (kept += sizes[order[i]]) <= rows; ++i)
    stays[order[i]] = true;

  std::vector<uint32_t> numbers(stays.size());
  for (uint32_t i = 0; i < numbers.size(); ++i) {
    const uint32_t parent = nodes_[i].parent;
    numbers[i] = stays[i]        ? i
                 : stays[parent] ? AddNode(parent, {Frame::Kind::kCold})
                                 : numbers[parent];
  }
  Renumber(numbers);
  settled_size_ = 0;
}

void Contexts::Cut(size_t most_rows) {
  if (rows_held() <= most_rows) return;
  // The cold frames have rows too, and how many is known only afterwards.
  for (size_t rows = most_rows / 2; Settled().rows_held() > most_rows && rows; rows /= 4)
    KeepHottest(rows);
}

void Contexts::Rescale(const Counts<Range>& before, const Counts<Range>& after) {
  Settled();
  RescaleRows(ranges_, before, after);
}

void Contexts::Rescale(const Counts<Branch>& before, const Counts<Branch>& after) {
  Settled();
  RescaleRows(calls_, before, after);
}

bool Contexts::operator==(const Contexts& other) const {
  Settled();
  other.Settled();
  return std::tie(binaries_, nodes_, ranges_, calls_) ==
         std::tie(other.binaries_, other.nodes_, other.ranges_, other.calls_);
}

}  // namespace etmprof
