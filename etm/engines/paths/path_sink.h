// The one place where paths leave an engine. It counts them and, if their order is wanted, writes
// them into the journal too. So stacks add up to the flat counts.

#pragma once

#include <optional>
#include <span>

#include "etm/engines/paths/code_ids.h"
#include "etm/engines/paths/journal_writer.h"
#include "etm/engines/paths/locator.h"
#include "etm/engines/paths/path_table.h"
#include "etm/engines/paths/return_stack.h"
#include "etm/engines/paths/worker_counts.h"

namespace etmprof {

// One worker's.
class PathSink {
 public:
  // `journal` may be null.
  PathSink(const CountingPolicy& policy, Journal* journal);

  WorkerCounts counts;
  CodeIds code_ids;
  RecentLayouts layouts;
  StepGraph steps;
  ReturnStack return_stack;  // It is too large to make for each piece.

  // `marks` are those of the piece's bytes, and last until it ends.
  void BeginPiece(const PieceOrder& order, const Job& job, std::span<const Deframer::Mark> marks);
  void EndPiece();
  BranchList Finish();

  // Paths come in the order in which they ran. Keys are counted first, and walked later.
  void Add(std::span<const PathTable::Key> keys) {
    if (journal_) journal_->Add(keys);
    table_.Count(keys);
  }
  void Add(CodeId start, const Atoms& atoms, CodeId next);
  void Add(const TracedPath& traced);
  // OpenCSD counts this one.
  void AddUncounted(const TracedPath& traced);
  // Something ran, and it is not known what.
  void AddUnknown();

  // What stands for atom packets in a key. The word for a long run does not last, so the journal
  // cannot use it.
  uint64_t WordFor(auto atom_packets) { return table_.WordFor(atom_packets); }
  bool keeps_order() const { return journal_.has_value(); }
  bool keeps_times() const { return journal_ && journal_->keeps_times(); }
  // Null unless it keeps the order. Timing packets go straight there.
  JournalWriter* journal() { return journal_ ? &*journal_ : nullptr; }

  // The rest bears only on the order.

  // The packet at that offset has given an address, and the locator's thread runs from there.
  void Arrive(size_t offset, Locator& locator, const OwnedAddress& at);
  // An exception came before the instruction there.
  void Stop(const OwnedAddress& at);
  // Tracing is off from here on. `at` is where execution was, if that is known.
  void Pause(const std::optional<OwnedAddress>& at);
  void NoteLoss();

 private:
  // These set `scratch_`.
  const TracedPath& Between(CodeId start, CodeId next);
  const TracedPath& PathOf(const PathTable::Key& key, Bytes atom_packets);

  PathTable table_;
  std::optional<JournalWriter> journal_;
  TracedPath scratch_;
};

}  // namespace etmprof
