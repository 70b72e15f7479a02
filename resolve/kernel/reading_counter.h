#pragma once

#include <vector>

#include "branchlist/branch_list.h"
#include "resolve/kernel/readings.h"

namespace etmprof {

// Turns readings into ranges and branches.
class ReadingCounter {
 public:
  // Adds to the section of each of the graph's binaries.
  ReadingCounter(const PatchedGraph& graph, std::vector<Section*> sections)
      : graph_(graph), sections_(std::move(sections)) {}

  // Of several readings, only what they have in common is counted. There must be one.
  void Count(const std::vector<Reading>& readings, uint64_t count);
  // Whether they all make the same calls, and end alike.
  bool CallAlike(const std::vector<Reading>& readings) const;
  // Call once, after the last path.
  void Finish();

 private:
  void CountEnding(const Reading& reading, uint64_t count);
  void CountRange(KernelPlace first, uint64_t instructions, uint64_t count);

  const PatchedGraph& graph_;
  const std::vector<Section*> sections_;
  std::vector<uint64_t> by_edge_, by_block_;
};

}  // namespace etmprof
