#pragma once

#include <vector>

#include "calls/journal.h"
#include "etm/engines/paths/code_ids.h"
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
  void BeginPiece(const PieceOrder& order, Bytes bytes, std::span<const Deframer::Mark> marks);
  void EndPiece();

  CodeAddress AddressOf(const OwnedAddress& owned);

  void Arrive(int64_t offset, uint64_t thread, CodeAddress place);
  void Add(const TraceElement& element);
  void Add(std::span<const PathTable::Key> keys);  // With no word for a long run.
  void Add(const TracedPath& traced) { Add(ElementOf(traced)); }
  void Pause(std::optional<CodeAddress> at);
  void NoteLoss();
  void NoteTime(uint64_t timestamp);

 private:
  struct Known {
    PathTable::Key key{};
    Journal::Word number = 0;
  };

  // It is `scratch_`.
  const TraceElement& ElementOf(const TracedPath& traced);
  [[gnu::noinline]] Journal::Word NumberOf(const PathTable::Key& key);

  Journal& journal_;
  const PathOfKey path_of_;
  std::vector<bool> is_noted_;  // By binary.
  // The numbers of recent keys. Two slots make a set, and the later one gives way.
  std::vector<Known> known_ = std::vector<Known>(1 << 17);

  Journal::Piece piece_;
  Bytes bytes_;
  std::span<const Deframer::Mark> marks_;
  std::vector<Journal::Word> words_;
  bool is_open_ = false;      // The last fragment.
  size_t first_undated_ = 0;  // Of the fragments.
  uint32_t last_binary_ = 0;  // That a path started in.
  std::optional<CodeAddress> stopped_at_;
  TraceElement scratch_;
};

}  // namespace etmprof
