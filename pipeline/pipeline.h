#pragma once

#include <atomic>

#include "pipeline/binary_filter.h"
#include "pipeline/destinations.h"
#include "pipeline/observer.h"
#include "pipeline/read_input.h"
#include "pipeline/request.h"
#include "resolve/identify.h"
#include "resolve/kernel/kernel_resolver.h"
#include "resolve/resolve.h"

namespace etmprof {

// Takes a request's inputs to one sum. write_lists.h and write_profiles.h take that to files.
class Pipeline {
 public:
  // `output` also says what becomes of the paths of a binary that is not found. A branch list keeps
  // them for later, simpleperf's keeps all paths, and any other output loses them.
  Pipeline(const Request& request, Output output, Observer observer);

  // Fails if nothing is left, or if the code is not the code that ran.
  BranchList Sum();

  // Sends the inputs' trace to the listing.
  void List(const Listing& listing);
  // Stops at the first input for which `take` throws, and names it.
  void ForEachInput(const std::function<void(Input)>& take) const;

  const Request& request() const { return request_; }
  const Observer& observer() const { return observer_; }
  const InputCounts& input_counts() const { return input_counts_; }
  BinaryFinder& finder() { return finder_; }
  BinaryFilter& filter() { return filter_; }
  Destinations& destinations() { return destinations_; }

 private:
  BranchList ReadOne(Input input);
  void AddOrder(const Journal& journal, const KernelReadings& readings, BranchList& list);
  ReadOptions MakeReadOptions();
  void ReportBadPart(const std::string& input, const std::string& problem) const;
  bool IsFiltered(const Input& input) const;

  const Request& request_;
  const Output output_;
  const Observer observer_;
  Destinations destinations_;
  BinaryFinder finder_;
  BinaryFilter filter_;
  Identifier identifier_;
  KernelResolver kernel_;
  Resolver resolver_;
  const ReadOptions read_options_;
  InputCounts input_counts_;
  std::atomic<bool> has_filter_matched_ = false;
};

}  // namespace etmprof
