#pragma once

#include "branchlist/input_counts.h"
#include "pipeline/input_list.h"
#include "pipeline/input_sum.h"
#include "pipeline/outputs.h"
#include "pipeline/stages.h"
#include "store/stored_list.h"

namespace etmprof {

// Takes a plan's inputs to one sum. checks.h has what a command may then ask of that, and
// write_lists.h and write_profiles.h take it to files.
class Pipeline {
 public:
  Pipeline(Plan plan, Observer observer);

  StoredList Sum();
  // Sends the inputs' trace to the listing.
  void List(const Listing& listing);
  // Stops at the first input for which `take` throws, and names it.
  void ForEachInput(const std::function<void(Input)>& take) const;

  const Request& request() const { return plan_.request; }
  const Observer& observer() const { return observer_; }
  const std::vector<NamedInput>& inputs() const { return found_.inputs; }
  const InputCounts& input_counts() const { return input_counts_; }
  // Whether the sum is the rolling list as it was, since no other input was new.
  bool is_rerun() const { return is_rerun_; }
  const ListStore& store() const { return store_; }
  OverwriteGuard& guard() { return guard_; }
  Outputs& outputs() { return outputs_; }
  Stages& stages() { return stages_; }
  BinaryFinder& finder() { return stages_.finder(); }

 private:
  InputSum::Result SumInputs();
  // Without their weights, and whether any had one.
  std::pair<std::vector<NamedInput>, bool> RollingLists() const;

  const ProcessGuard process_;
  const Plan plan_;
  const Observer observer_;
  ListStore store_;
  const InputList found_;
  OverwriteGuard guard_;
  Outputs outputs_;
  Stages stages_;
  InputCounts input_counts_;
  bool is_rerun_ = false;
};

}  // namespace etmprof
