// What becomes of each input. stages.cc starts with the list.
#pragma once

#include <atomic>

#include "calls/traced_calls.h"
#include "pipeline/binary_filter.h"
#include "pipeline/observer.h"
#include "pipeline/overwrite_guard.h"
#include "pipeline/read_input.h"
#include "resolve/identify.h"
#include "resolve/kernel/kernel_resolver.h"
#include "resolve/resolve.h"

namespace etmprof {

inline constexpr std::string_view kSamplesHaveNoOrder =
    "samples do not say what ran before or after them, so they give no stacks, latency or order of "
    "calls. Record with ETM, or with `etmprof record --qemu`";

// How one input differs from the others.
struct InputPlan {
  bool is_filtered = true;  // A filter chooses among what is added to a rolling list.
  // It has several recordings, so one that does not fit its code must cost only itself.
  bool is_sum = false;
  bool is_kept_apart = false;                                         // It is not summed at once.
  SectionFilter is_held = [](const SectionLabel&) { return false; };  // By the sum, already.
};

// Safe to use from several threads.
class Stages {
 public:
  Stages(const Plan& plan, OverwriteGuard& guard, const Observer& observer);

  Decoded Decode(Input input, bool is_filtered);
  // Every stage after that. Throws if the input does not fit its code.
  BranchList Run(Decoded input, const InputPlan& own);
  // After the last input.
  BranchList TakeBacklog() { return resolver_.TakeBacklog(); }
  // For a sum that will not be stored. The more samples, the better, so it is not done for each
  // input.
  void EstimateFromSamples(BranchList& sum);

  void List(Input input, const Listing& listing);

  BinaryFinder& finder() { return finder_; }
  TracedCalls& calls() { return calls_; }  // If the request keeps them.
  BinaryFilter& filter() { return filter_; }
  bool has_filter_matched() const { return has_filter_matched_; }

 private:
  BranchList TakeOtherBuilds(Decoded& input, const InputPlan& own);
  void Identify(Decoded& input);
  void ResolveKernel(Decoded& input, const InputPlan& own);
  void Select(BranchList& list, const InputPlan& own);
  void ResolveUser(Decoded& input, const InputPlan& own);
  void FollowCalls(Decoded& input);
  void LoseUnresolvedPaths(BranchList& list) const;

  bool Fits(BranchList namesakes);
  void CountDroppedModules(BranchList& list, const SectionFilter& wanted) const;
  bool TrustsBuildIds(const InputPlan& own) const;
  SectionFilter WantedBy(const InputPlan& own);
  ReadOptions MakeReadOptions(OverwriteGuard& guard);
  ReadOptions OptionsFor(const Input& input) const;

  const Plan& plan_;
  const Observer& observer_;
  BinaryFinder finder_;
  BinaryFilter filter_;
  Identifier identifier_;
  KernelResolver kernel_;
  Resolver resolver_;
  TracedCalls calls_{finder_};
  const ReadOptions read_options_;
  std::atomic<bool> has_filter_matched_ = false;
};

}  // namespace etmprof
