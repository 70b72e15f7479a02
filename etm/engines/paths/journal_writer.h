#pragma once

#include <vector>

#include "calls/journal.h"
#include "etm/engines/paths/code_ids.h"
#include "etm/engines/paths/locator.h"
#include "etm/engines/paths/path_table.h"
#include "etm/packets/deframer.h"

namespace etmprof {

// Writes one worker's pieces into the journal, and cuts it into fragments.
class JournalWriter {
 public:
  using PathOfKey = std::function<const TracedPath&(const PathTable::Key&)>;
  JournalWriter(Journal& journal, PathOfKey path_of)
      : journal_(journal), path_of_(std::move(path_of)) {}

  // These are as in PathSink.
  void BeginPiece(const PieceOrder& order, const Job& job, std::span<const Deframer::Mark> marks);
  void EndPiece();

  CodeAddress AddressOf(const OwnedAddress& owned);

  void Arrive(int64_t offset, uint64_t thread, CodeAddress place);
  void Add(const TraceElement& element);
  void Add(std::span<const PathTable::Key> keys);  // With no word for a long run.
  void Add(const TracedPath& traced) { Add(ElementOf(traced)); }
  void Pause(std::optional<CodeAddress> at);
  void NoteLoss();

  bool keeps_times() const { return journal_.keeps_times(); }
  // Those of the open fragment so far, if it keeps times.
  uint64_t atoms() const { return atoms_; }
  // Each comes after so many atoms of the open fragment.
  void NoteTimestamp(uint64_t place, uint64_t timestamp) {
    if (first_undated_ < piece_.fragments.size()) DateFragments(timestamp);
    if (keeps_times()) MarkTime(place, timestamp);
  }
  void NoteMarker(uint64_t place) { marker_ = place; }
  void NoteCycles(uint64_t place, std::optional<uint32_t> cycles);
  // Another engine will read the open path again.
  void AbandonPath() { cycles_.DropAfter(atoms_); }
  void NoteCycleThreshold(uint32_t threshold) {
    timing_.cycle_threshold = std::max<uint64_t>(timing_.cycle_threshold, threshold);
  }

 private:
  struct Known {
    PathTable::Key key{};
    Journal::Word number = 0;
  };

  void DateFragments(uint64_t timestamp);
  void MarkTime(uint64_t place, uint64_t timestamp);
  // It is `scratch_`.
  const TraceElement& ElementOf(const TracedPath& traced);
  [[gnu::noinline]] Journal::Word NumberOf(const PathTable::Key& key);

  Journal& journal_;
  const PathOfKey path_of_;
  std::vector<bool> is_noted_;  // By binary.
  // The numbers of recent keys. Two slots make a set, and the later one gives way.
  std::vector<Known> known_ = std::vector<Known>(1 << 17);

  Journal::Piece piece_;
  const Job* job_ = nullptr;
  std::span<const Deframer::Mark> marks_;
  std::string stored_;  // The piece's closed fragments.
  Journal::Timing timing_;
  // Of the pieces so far, to tell how dense the trace is.
  uint64_t trace_bytes_ = 0, all_words_ = 0;

  // The open fragment's.
  std::vector<Journal::Word> words_;
  TimeMarks timestamps_, cycles_;
  uint64_t atoms_ = 0, time_ = 0;
  std::optional<uint64_t> marker_;

  bool is_open_ = false;      // The last fragment.
  size_t first_undated_ = 0;  // Of the fragments.
  uint32_t last_binary_ = 0;  // That a path started in.
  std::optional<CodeAddress> stopped_at_;
  TraceElement scratch_;
};

}  // namespace etmprof
