#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "branchlist/path.h"
#include "resolve/kernel/patched_graph.h"

namespace etmprof {

// A stored path, with its addresses placed in the files.
struct PlacedPath {
  const Path* path;
  KernelPlace start;
  // In the same binary. None if the ending has no address, or it is in none of that file's code.
  std::optional<uint64_t> next;
};

// One way in which a path fits the code.
struct Reading {
  enum class Finish : uint8_t {
    kInBlock,   // In or before the block `last`.
    kBranch,    // With an indirect branch, which is the last edge.
    kLeftCode,  // The last edge leads to code that is not at hand, and the path goes on there.
  };

  std::vector<uint32_t> edges;  // Each is twice an exit's number, plus one if it was taken.
  std::vector<Choice> choices;
  Finish finish;
  uint32_t last = 0;
  uint64_t instructions_of_last = 0;  // That ran before an exception.
  bool explains_end = false;          // By an indirect branch, or by arriving at the last address.
  PlacedPath placed;
};

// Finds every reading of a path, by trying each exit of each block. Within one path, a setting
// keeps its value. A wrong exit puts the atoms out of step with the code, so it rarely gets far.
class PathReader {
 public:
  // A path that began in another binary knows only where in a page an exception came. This gives
  // how many bytes after `start` that is, if it can tell.
  using DistanceInPage =
      std::function<std::optional<uint64_t>(KernelPlace start, uint64_t address)>;

  explicit PathReader(PatchedGraph& graph, DistanceInPage distance = nullptr)
      : graph_(graph), distance_in_page_(std::move(distance)) {}

  // Appends to `readings`. False if there were too many to try.
  bool Read(const PlacedPath& placed, std::vector<Reading>& readings);
  // Whether the last path came to a WFE or a WFI, in any way that was tried.
  bool has_met_wait() const { return has_met_wait_; }

 private:
  // An exit that is still to be tried, and how the reading stood before it.
  struct Fork {
    uint32_t exit;
    uint32_t atoms;
    size_t edges, choices;
  };

  void Enter(uint32_t index, uint32_t atoms);
  bool EndsIn(uint32_t index);
  void Take(const Fork& fork);
  void TakeDetour(uint32_t index, uint32_t atoms);
  bool Choose(const Choices& needs);
  std::optional<uint64_t> DistanceToEnd(KernelPlace start) const;
  void Accept(Reading::Finish finish, uint32_t last = 0, std::optional<uint64_t> instructions = {});

  PatchedGraph& graph_;
  const DistanceInPage distance_in_page_;
  PlacedPath placed_{};
  bool has_met_wait_ = false;
  std::vector<Reading>* readings_ = nullptr;
  std::vector<Fork> forks_;
  std::vector<uint32_t> edges_;
  std::vector<Choice> choices_;
};

}  // namespace etmprof
