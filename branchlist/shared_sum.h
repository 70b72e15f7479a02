#pragma once

#include <atomic>
#include <mutex>

#include "branchlist/branch_list.h"

namespace etmprof {

// One sum that many threads add to, so that its memory does not grow with their number. Each binary
// belongs to one of several shards, which are locked apart.
class SharedSum {
 public:
  void Add(BranchList list) {
    for (Section& section : list.TakeSections()) {
      const SectionLabel& label = section.label;
      const size_t hash =
          std::hash<std::string>()(label.build_id.empty() ? label.path : label.build_id);
      Shard& shard = shards_[hash % shards_.size()];
      const std::scoped_lock lock(shard.mutex);
      const bool has_paths = !section.paths.empty();
      shard.list.Add(std::move(section));
      if (has_paths) Measure(shard);
    }
    const std::scoped_lock lock(shards_[0].mutex);
    shards_[0].list.ledger.Add(list.ledger);
  }

  // How many rows of paths it holds. Unlike ranges, those are not bounded by the code.
  size_t path_rows() const { return path_rows_; }

  // Once no thread adds any more.
  BranchList Take() {
    BranchList sum;
    for (Shard& shard : shards_) sum.Add(std::move(shard.list));
    return sum;
  }

 private:
  struct Shard {
    std::mutex mutex;
    BranchList list;
    size_t path_rows = 0;
  };

  void Measure(Shard& shard) {
    size_t rows = 0;
    for (const Section& section : shard.list.sections()) rows += section.paths.rows_held();
    path_rows_ += rows - std::exchange(shard.path_rows, rows);
  }

  std::array<Shard, 61> shards_;
  std::atomic<size_t> path_rows_ = 0;
};

}  // namespace etmprof
