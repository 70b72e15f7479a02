#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "resolve/block_graph.h"
#include "resolve/dense_table.h"
#include "resolve/kernel/kernel_readings.h"
#include "resolve/stacks/journal.h"
#include "resolve/stacks/outline.h"

namespace etmprof {

// A range or a call of some binary: what a context counts.
struct Row {
  uint32_t binary;
  bool is_call;
  uint64_t first, second;

  bool operator==(const Row&) const = default;
  uint64_t Hash() const { return (first + (second << 24) + binary) * 0x9e3779b97f4a7c15 >> 32; }
};

// A frame, with where its function goes on.
struct Caller {
  Frame frame;
  uint64_t resumes_at = 0;
  bool is_mark = false;  // No frame: it says that this call of setjmp has returned.

  Spot resumption() const { return {frame.binary, resumes_at}; }
  bool operator==(const Caller&) const = default;
  uint64_t Hash() const { return (frame.offset + frame.binary) * 0x9e3779b97f4a7c15 >> 32; }
};

// What a passage does, whatever the stack. Its spots are at file offsets, wherever there is code.
struct Route {
  static constexpr uint32_t kNone = UINT32_MAX;

  // A range ran. Then perhaps it called, and then perhaps a function was entered.
  struct Leg {
    uint32_t range = kNone, caller = kNone, entry = kNone;
    uint32_t times = 1;
  };
  // What happened last, on the way `from` somewhere `to` somewhere.
  enum class Exit : uint8_t {
    kOnward,  // Nothing more than the legs say.
    kReturn,
    kJump,  // An indirect branch that is neither a call nor surely a return.
    kStop,
    kExceptionReturn,
    kFromMissing,  // It all ran in code that is not at hand.
    kLost,
  };

  std::vector<Leg> legs;
  Exit exit = Exit::kLost;
  Spot from, to;
  uint32_t entry = kNone;  // Counts if the exit turns out to enter a function.
  bool is_counted = true;  // Otherwise only its calls are certain.
};

// Walks a journal's passages through the code. It counts what Walker and ReadingCounter count.
class Router {
 public:
  Router(const Journal& journal, BinaryFinder& finder, const KernelReadings& kernel);

  // It lasts until the next call.
  const Route& RouteOf(const Passage& passage);
  // From the journal's addresses to a route's.
  Spot Placed(Spot spot);

  // With the build id that its section has.
  const BinaryName& NameOf(uint32_t binary) { return FileOf(binary).name; }
  // Null if the binary is not at hand.
  Outline* OutlineOf(uint32_t binary) { return FileOf(binary).outline.get(); }

  size_t rows() const { return rows_.entries().size(); }
  const Row& row(uint32_t number) const { return rows_.entries()[number].key; }
  const Caller& caller(uint32_t number) const { return callers_.entries()[number].key; }
  uint32_t NumberOf(const Caller& caller);

 private:
  template <class Key>
  struct Entry {
    Key key;
  };
  struct Edge {
    Route::Leg leg;
    uint32_t index = 0;    // In the route's legs,
    uint64_t stretch = 0;  // if this is the current one.
  };
  struct File {
    BinaryName name;
    bool may_be_found = false;
    const KernelReadings::Source* readings = nullptr;
    Machine machine = Machine::kOther;
    std::unique_ptr<Outline> outline;
    std::optional<BlockGraphs> graphs;
    std::array<std::vector<Edge>, BlockGraph::kSlots> edges;
  };

  File& FileOf(uint32_t binary);
  uint32_t RangeRow(uint32_t binary, uint64_t first, uint64_t last);
  uint32_t EntryRow(Spot from, Spot to);
  Route::Leg LegOf(Spot first, uint64_t last, const Instruction& exit, bool taken,
                   std::optional<Spot> target);
  void Take(Edge& edge);
  void EndWithBranch(Spot from, const Instruction& branch, const Path& path);
  // False if the path does not fit.
  bool FollowUserPath(uint32_t binary, const Path& path);
  bool EndInBlock(uint32_t binary, const BlockGraph& graph, uint32_t index, const Path& path);
  bool FollowKernelPath(const KernelReadings::Source& source, const Path& path);

  BinaryFinder& finder_;
  const KernelReadings& kernel_;
  std::deque<File> files_;  // The journal's, and then those of the kernel's graph.
  uint32_t first_kernel_file_;
  std::vector<Edge> kernel_edges_;
  DenseTable<Entry<Row>> rows_;
  DenseTable<Entry<Caller>> callers_;
  Route route_;
  uint64_t stretch_ = 0;  // Counts the stretches of routes between calls.
};

}  // namespace etmprof
