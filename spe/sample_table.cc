#include "spe/sample_table.h"

#include <utility>

namespace etmprof {

void SampleTable::Put(const Row& row) {
  size_t slot = HomeOf(row.edge);
  while (slots_[slot].samples && slots_[slot].edge != row.edge)
    slot = (slot + 1) & (slots_.size() - 1);
  Row& sum = slots_[slot];
  if (sum.samples) [[likely]] {
    sum.samples += row.samples;
    return AddTo(sum.executions, row.executions);
  }
  sum = row;
  if (2 * ++size_ < slots_.size()) return;
  size_ = 0;
  --shift_;
  for (const Row& old : std::exchange(slots_, std::vector<Row>(2 * slots_.size()))) {
    if (old.samples) Put(old);
  }
}

std::vector<SampleTable::Row> SampleTable::Take() {
  std::vector<Row> rows = std::move(slots_);
  rows.insert(rows.end(), waiting_.begin(), waiting_.end());
  std::erase_if(rows, [](const Row& row) { return !row.samples; });
  return rows;
}

}  // namespace etmprof
