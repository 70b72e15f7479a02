#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "calls/function_map.h"
#include "calls/journal.h"
#include "resolve/block_graph.h"
#include "resolve/dense_table.h"
#include "resolve/kernel/kernel_readings.h"

namespace etmprof {

// A range or a call of some binary: what a context counts.
struct Site {
  uint32_t binary;
  bool is_call;
  uint64_t first, second;
  uint32_t instructions = 0;  // Of a range.

  bool operator==(const Site&) const = default;
  uint64_t Hash() const { return (first + (second << 24) + binary) * 0x9e3779b97f4a7c15 >> 32; }
};

// A frame, with where its function goes on.
struct Caller {
  Frame frame;
  uint64_t resumes_at = 0;
  bool is_mark = false;  // No frame: it says that this call of setjmp has returned.

  CodeAddress resumption() const { return {frame.binary, resumes_at}; }
  bool operator==(const Caller&) const = default;
  uint64_t Hash() const { return (frame.offset + frame.binary) * 0x9e3779b97f4a7c15 >> 32; }
};

// What happened last in an element, on the way `from` somewhere `to` somewhere. Its addresses are
// at file offsets, wherever there is code.
struct PathEnd {
  enum class Exit : uint8_t {
    kOnward,  // Nothing more than the runs say.
    kReturn,
    kJump,  // An indirect branch that is neither a call nor surely a return.
    kStop,
    kExceptionReturn,
    kFromMissing,  // It all ran in code that is not at hand.
    kLost,
  };

  CodeAddress from, to;
  Exit exit = Exit::kLost;
};

// What an element does, whatever the stack.
struct PathEffect : PathEnd {
  static constexpr uint32_t kNone = UINT32_MAX;

  // A range ran. Then perhaps it called, and then perhaps a function was entered.
  struct BlockRun {
    uint32_t range = kNone, caller = kNone, entry = kNone;
    uint32_t times = 1;
  };

  std::vector<BlockRun> runs;
  uint32_t entry = kNone;  // Counts if the exit turns out to enter a function.
  bool is_counted = true;  // Otherwise only its calls are certain.
};

// Walks a journal's elements through the code.
class PathInterpreter {
 public:
  PathInterpreter(const Journal& journal, BinaryFinder& finder, const KernelReadings& kernel);

  // It lasts until the next call.
  const PathEffect& EffectOf(const TraceElement& element);
  // From the journal's addresses to an effect's.
  CodeAddress Placed(CodeAddress place);

  // With the build id that its section has.
  const BinaryName& NameOf(uint32_t binary) { return FileOf(binary).name; }
  // Null if the binary is not at hand.
  FunctionMap* FunctionsOf(uint32_t binary) { return FileOf(binary).functions.get(); }

  size_t sites() const { return sites_.entries().size(); }
  const Site& site(uint32_t number) const { return sites_.entries()[number].key; }
  const Caller& caller(uint32_t number) const { return callers_.entries()[number].key; }
  uint32_t NumberOf(const Caller& caller);

 private:
  template <class Key>
  struct Entry {
    Key key;
  };
  struct Edge {
    PathEffect::BlockRun run;
    bool changes_function = false;
    uint32_t index = 0;    // In the effect's runs,
    uint64_t segment = 0;  // if this is the current one.
  };
  struct File {
    BinaryName name;
    bool may_be_found = false;
    const KernelReadings::Source* readings = nullptr;
    Machine machine = Machine::kOther;
    std::unique_ptr<FunctionMap> functions;
    std::optional<BlockGraphs> graphs;
    std::array<std::vector<Edge>, BlockGraph::kSlots> edges;
  };

  File& FileOf(uint32_t binary);
  uint32_t RangeSite(uint32_t binary, uint64_t first, uint64_t last, uint32_t instructions);
  uint32_t EntrySite(CodeAddress from, CodeAddress to);
  PathEffect::BlockRun RunOf(uint32_t range, const Instruction& exit, bool taken,
                             std::optional<CodeAddress> target);
  void Learn(Edge& edge, const PathEffect::BlockRun& run);
  void Take(Edge& edge);
  void EndWithBranch(CodeAddress from, const Instruction& branch, const Path& path);
  // False if the path does not fit.
  bool FollowUserPath(uint32_t binary, const Path& path);
  bool FollowKernelPath(const KernelReadings::Source& source, const Path& path);

  BinaryFinder& finder_;
  const KernelReadings& kernel_;
  std::deque<File> files_;  // The journal's, and then those of the kernel's graph.
  uint32_t first_kernel_file_;
  std::vector<Edge> kernel_edges_;
  DenseTable<Entry<Site>> sites_;
  DenseTable<Entry<Caller>> callers_;
  PathEffect effect_;
  uint64_t segment_ = 0;  // Counts the stretches of effects in one function.
};

}  // namespace etmprof
