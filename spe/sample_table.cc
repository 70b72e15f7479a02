#include "spe/sample_table.h"

#include <bit>
#include <span>
#include <utility>

namespace etmprof {

inline SampleTable::Row& SampleTable::SlotFor(const Edge& edge, uint64_t hash) {
  const auto wanted = std::bit_cast<Words>(edge);
  for (size_t slot = hash >> shift_;; slot = (slot + 1) & (slots_.size() - 1)) {
    Row& row = slots_[slot];
    const auto held = std::bit_cast<Words>(row.edge);
    if ((held[0] == wanted[0] && held[1] == wanted[1] && held[2] == wanted[2]) || !row.samples)
      return row;
  }
}

[[gnu::noinline]] void SampleTable::CountBatch() {
  for (const auto& [edge, hash] : std::span(batch_).first(std::exchange(waiting_, 0))) {
    Row& row = SlotFor(edge, hash);
    if (row.samples++) [[likely]]
      continue;
    row.edge = edge;
    ++size_;
  }
  // It is kept sparse, since a second probe is a mispredicted branch.
  if (4 * size_ > slots_.size()) Grow();
}

void SampleTable::Grow() {
  --shift_;
  for (const Row& row : std::exchange(slots_, std::vector<Row>(2 * slots_.size()))) {
    if (row.samples) SlotFor(row.edge, HashOf(row.edge)) = row;
  }
}

std::vector<SampleTable::Row> SampleTable::Take() {
  CountBatch();
  std::erase_if(slots_, [](const Row& row) { return !row.samples; });
  return std::move(slots_);
}

}  // namespace etmprof
