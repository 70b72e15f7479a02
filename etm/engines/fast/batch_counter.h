#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "etm/engines/paths/code_ids.h"
#include "etm/engines/paths/path_cutter.h"
#include "etm/engines/paths/path_sink.h"
#include "etm/engines/paths/path_table.h"
#include "etm/packets/path_batch.h"
#include "resolve/step_graph.h"

namespace etmprof {

// Counts the paths of one worker's batches. Whatever is out of the ordinary goes to the cutter.
class BatchCounter {
 public:
  explicit BatchCounter(PathSink& sink) : sink_(sink) {}

  PathBatch batch;

  // For a synchronised cutter, with the `ids` of its layout.
  void Count(PathCutter& cutter, PacketReader& reader, CodeIdCache& ids, bool has_return_stack);

 private:
  // The next address and atom of the batch, and where execution is before that atom.
  struct Position {
    size_t address = 0;
    uint32_t atom = 0;
    RuntimeAddress at;
  };

  // Each goes on for as long as it can.
  void CountAsTraced(const PathCutter& cutter, CodeIdCache& ids, Position& position);
  // The tail is the atoms after the last address.
  void CountInOrder(PathCutter& cutter, CodeIdCache& ids, bool takes_tail, Position& position);

  // Gives the journal the timing packets for as long as `is_due` holds of them. The batch's atoms
  // count from `origin` there.
  void NoteTimings(PacketReader& reader, uint64_t origin, const auto& is_due);

  StepGraph::Node NodeOf(CodeId id);
  void FindNodes(CodeIdCache& ids);
  PathTable::Key* Add(PathTable::Key* key, CodeId from, uint32_t first, uint32_t end, CodeId to);
  PathTable::Key* Flush(PathTable::Key* end);
  const Atoms& AtomsOf(uint32_t first, uint32_t end);

  struct KnownNode {
    CodeId id = 0;
    StepGraph::Node node = StepGraph::kNowhere;
  };

  PathSink& sink_;
  std::span<const PathBatch::Timing> timings_;  // Those that the journal has yet to get.
  std::array<KnownNode, 1 << 15> known_nodes_{};
  std::array<StepGraph::Node, PathBatch::kMostBytes + 2> nodes_{};  // Of the addresses.
  std::array<PathTable::Key, PathTable::kMostKeysAtOnce> keys_{};
  Atoms scratch_;
};

}  // namespace etmprof
