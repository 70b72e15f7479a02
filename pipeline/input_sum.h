#pragma once

#include "branchlist/input_counts.h"
#include "branchlist/shared_sum.h"
#include "io/worker_pool.h"
#include "pipeline/destinations.h"
#include "pipeline/input_list.h"
#include "pipeline/observer.h"
#include "pipeline/read_input.h"
#include "pipeline/request.h"

namespace etmprof {

// Sums inputs, each whole or not at all, and each once. Branch lists are read side by side, and
// recordings one after another, since each of those has work for every thread.
class InputSum {
 public:
  using Reader = std::function<BranchList(Input)>;

  InputSum(const Request& request, const Destinations& destinations, Reader read,
           const Observer& observer);

  BranchList Run(InputCounts& counts);

 private:
  bool IsDuplicate(Input& input);
  void Dispatch(Input input, Weight weight);
  void Add(Input input, Weight weight);
  void Skip(const std::string& name, const Error& error);
  void WarnOfLargeLosses(const std::string& name, const BranchList& list) const;
  void WatchSize();

  const Request& request_;
  const Destinations& destinations_;
  const Reader read_;
  const Observer& observer_;
  std::string only_path_;  // Empty if several were named.
  std::set<Digest> seen_;
  std::set<Digest> to_skip_;
  SharedSum sum_;
  std::mutex mutex_;
  InputCounts counts_;
  std::once_flag warned_of_paths_;
  WorkerPool pool_;  // Last, so that its threads stop before what they use goes.
};

}  // namespace etmprof
