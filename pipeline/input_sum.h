#pragma once

#include <mutex>
#include <span>

#include "branchlist/input_counts.h"
#include "branchlist/shared_sum.h"
#include "io/worker_pool.h"
#include "pipeline/duplicates.h"
#include "pipeline/find_inputs.h"
#include "pipeline/stages.h"
#include "store/list_store.h"

namespace etmprof {

// Sums inputs, each whole or not at all, and each recording once. Branch lists are read side by
// side, and recordings one after another, since each of those has work for every thread.
class InputSum {
 public:
  struct Result {
    StoredList sum;
    InputCounts inputs;
    bool has_news;  // Whether any input but the rolling list added something.
  };

  InputSum(const Plan& plan, const ListStore& store, Stages& stages, const Observer& observer);

  // `first` are some of what the inputs hold, to be read before the rest.
  Result Run(std::span<const NamedInput> inputs, std::vector<OpenedInput> first = {});

 private:
  struct Offer {
    Input input;
    Weight weight;
    bool is_rolling = false;
    InputPlan own;
    Duplicates::Identity identity;
    Duplicates::Verdict verdict;
  };

  void Dispatch(Input input, Weight weight);
  bool IsFiltered(const Offer& offer) const;
  // True if it has nothing new.
  bool Judge(Offer& offer);
  void Await();

  void Add(Offer offer);
  // Nothing if it turns out to be a duplicate.
  std::optional<StoredList> Read(Offer& offer);
  void Weigh(StoredList& list, const Offer& offer);
  void AddCuts(std::vector<CutRecording> cuts, const Offer& offer);
  void SettleCuts();

  void Skip(const Offer& offer, const std::string& name, const Error& error);
  void WarnOfLargeLosses(const std::string& name, const BranchList& list) const;
  void WatchSize();

  const Plan& plan_;
  const Request& request_;
  const ListStore& store_;
  Stages& stages_;
  const Observer& observer_;
  std::string only_path_;  // Empty if several were named.

  Duplicates duplicates_;
  SharedSum sum_;
  CutRecordings cuts_;
  std::vector<uint64_t> new_cuts_;

  std::mutex mutex_;
  InputCounts counts_;
  bool has_news_ = false;
  std::once_flag warned_of_paths_;
  WorkerPool pool_;  // Last, so that its threads stop before what they use goes.
};

}  // namespace etmprof
