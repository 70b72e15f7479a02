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
      const SectionLabel key = label;
      const auto [paths_before, contexts_before] = RowsOf(shard.list, key);
      shard.list.Add(std::move(section));
      const auto [paths, contexts] = RowsOf(shard.list, key);
      path_rows_ += paths - paths_before;
      context_rows_ += contexts - contexts_before;
    }
    const std::scoped_lock lock(shards_[0].mutex);
    shards_[0].list.totals.Add(list.totals);
  }

  // Unlike ranges, these are not bounded by the code.
  size_t path_rows() const { return path_rows_; }
  size_t context_rows() const { return context_rows_; }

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

  static std::pair<size_t, size_t> RowsOf(const BranchList& list, const SectionLabel& key) {
    const Section* found = list.Find(key);
    if (!found) return {};
    return {found->paths.rows_held(), found->contexts.rows_held()};
  }

  std::array<Shard, 61> shards_;
  std::atomic<size_t> path_rows_ = 0, context_rows_ = 0;
};

}  // namespace etmprof
