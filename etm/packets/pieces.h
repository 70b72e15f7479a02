// Cuts a chunk into pieces that can be decoded apart, in any order, with the same total.
//
// A reader can start at an A-sync, but knows where execution is only from the first address after
// it, and hardware often puts an atom between the two. So neighbours overlap: a piece counts
// everything up to and including that address, and the next piece reads the overlap just to learn
// its state. Where the cuts fall depends on the bytes alone, never on the number of threads.
#pragma once

#include <functional>

#include "etm/packets/deframer.h"
#include "recording/coresight/trace_unit.h"

namespace etmprof {

// Packets of one trace unit, with no break in them.
struct Piece {
  Bytes bytes;
  size_t counted_from = 0;  // Packets before this offset belong to another piece.
};

class PieceCutter {
 public:
  // Null for an ID that no CPU has.
  using UnitOf = std::function<const TraceUnit*(size_t id)>;
  // The piece's bytes last only for the call.
  using Sink = std::function<void(size_t id, const Piece& piece)>;

  static constexpr size_t kDefaultPieceSize = 256 << 10;
  explicit PieceCutter(size_t piece_size = kDefaultPieceSize, bool keeps_marks = false)
      : piece_size_(piece_size), deframer_(keeps_marks) {}

  struct Leftovers {
    size_t barriers = 0;
    size_t unknown_source_bytes = 0;
    size_t unlabelled_bytes = 0;  // Before the first ID, or short of a whole frame.
  };
  Leftovers CutFrames(const SharedBytes& frames, const UnitOf& unit_of, const Sink& sink);
  void CutRaw(const SharedBytes& packets, size_t id, const TraceUnit& unit, const Sink& sink) const;
  // While a sink has that piece of frames. Positions compare only within one chunk.
  std::vector<Deframer::Mark> MarksOf(size_t id, const Piece& piece) const {
    return deframer_.MarksOf(id, piece.bytes);
  }

 private:
  const size_t piece_size_;
  Deframer deframer_;
};

}  // namespace etmprof
