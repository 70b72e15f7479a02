#pragma once

#include <vector>

#include "etm/engines/code_ids.h"
#include "etm/engines/path_table.h"
#include "etm/packets/deframer.h"
#include "resolve/stacks/journal.h"

namespace etmprof {

// One worker's pen: it writes one piece at a time into the journal, and cuts it into fragments.
class JournalWriter {
 public:
  JournalWriter(Journal& journal, const CodeIds& ids) : journal_(journal), ids_(ids) {}

  // `marks` are those of `bytes`, and last until the piece ends.
  void BeginPiece(const PieceOrder& order, Bytes bytes, std::span<const Deframer::Mark> marks);
  void EndPiece();

  Spot SpotOf(const TracedBinary* binary, uint64_t address);

  // That packet of the piece has given an address, and this thread runs from there.
  void Arrive(const uint8_t* packet, uint64_t thread, Spot spot);
  void Add(const Passage& passage);
  void Add(std::span<const PathTable::Key> keys);  // With no word for a long run.
  void Add(CodeId start, const Atoms& atoms, CodeId next);
  // Tracing is off from here on. `at` is where execution was, if that is known.
  void Pause(std::optional<Spot> at);
  void NoteLoss();
  void NoteTime(uint64_t timestamp);

 private:
  struct Known {
    PathTable::Key key{};
    Journal::Word number = 0;
  };

  Spot SpotOf(CodeId id);
  void Describe(CodeId start, CodeId next);
  [[gnu::noinline]] Journal::Word NumberOf(const PathTable::Key& key);

  Journal& journal_;
  const CodeIds& ids_;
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
  std::optional<Spot> stopped_at_;
  Passage scratch_;
};

}  // namespace etmprof
