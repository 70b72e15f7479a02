#pragma once

#include <atomic>
#include <memory>

#include "branchlist/branch_list.h"
#include "etm/engines/paths/traced_path.h"
#include "recording/traced_binary.h"
#include "resolve/walker.h"

namespace etmprof {

// What the workers of one recording do with the paths that they find. See DecodeOptions.
struct CountingPolicy {
  SectionFilter wanted;
  SectionFilter keeps_paths;
  size_t max_path_bytes;
  mutable std::atomic<size_t> path_bytes = 0;
};

// One worker's counts, by binary.
class WorkerCounts {
 public:
  explicit WorkerCounts(const CountingPolicy& policy) : policy_(policy) {}

  Losses losses;  // Those of no binary.

  // Walks the path now, or stores it.
  void Add(const TracedPath& traced, uint64_t count);
  // Counts a branch from another binary.
  void AddEntry(const TracedBinary& binary, uint64_t target, uint64_t count = 1) {
    SectionOf(binary).branches.Add({Branch::kOutside, target}, count);
  }

  Section& SectionOf(const TracedBinary& binary) { return PartFor(binary).section; }
  // Null if the binary is not at hand.
  BlockGraph* GraphOf(const TracedBinary& binary, PathSettings settings);

  BranchList Finish();

 private:
  struct Part {
    const TracedBinary& binary;
    const bool is_wanted, keeps_paths;
    Section section;
    std::optional<BlockGraphs> graphs;
    std::optional<Walkers> walkers;
    size_t path_bytes = 0, measured_paths = 0, unmeasured_paths = 0;
  };

  Part& PartFor(const TracedBinary& binary) {
    const uint32_t index = binary.index();
    return index < parts_.size() && parts_[index] ? *parts_[index] : AddPart(binary);
  }
  Part& AddPart(const TracedBinary& binary);
  static Walkers* WalkersOf(Part& part);
  void AddPath(const TracedBinary& binary, const Path& path, uint64_t count);
  void Store(Part& part, const Path& path, uint64_t count);

  const CountingPolicy& policy_;
  std::vector<std::unique_ptr<Part>> parts_;  // By the binary's index.
  uint64_t unwanted_paths_ = 0;
};

}  // namespace etmprof
