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
      const Section key{label};
      const size_t rows_before = PathRows(shard.list, key);
      shard.list.Add(std::move(section));
      path_rows_ += PathRows(shard.list, key) - rows_before;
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
  };

  static size_t PathRows(const BranchList& list, const Section& key) {
    const auto found = list.sections().find(key);
    return found == list.sections().end() ? 0 : found->paths.rows_held();
  }

  std::array<Shard, 61> shards_;
  std::atomic<size_t> path_rows_ = 0;
};

}  // namespace etmprof
