#include "etm/packets/pieces.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "etm/packets/packet_reader.h"
#include "etm/packets/unpack_frames.h"
#include "io/input_file.h"

namespace etmprof {
namespace {

// How much of a stream has been handed out, as more of it arrives.
class Progress {
 public:
  // Hands out every finished piece of `stream`, and returns how many bytes to drop from its front.
  template <class Sink>
  size_t Advance(const TraceUnit& unit, Bytes stream, size_t piece_size, const Sink& sink) {
    if (unit.WhyNoPaths()) return 0;  // Its decoder carries state across sync points.
    size_t dropped = 0;
    while (const auto overlap = FindOverlap(unit, stream.subspan(dropped), piece_size)) {
      sink(Piece{stream.subspan(dropped, overlap->end), counted_from_});
      dropped += overlap->start;
      counted_from_ = searched_ = overlap->end - overlap->start;
    }
    return dropped;
  }

  Piece Last(Bytes stream) const { return {stream, counted_from_}; }

 private:
  struct Overlap {
    size_t start, end;
  };

  std::optional<Overlap> FindOverlap(const TraceUnit& unit, Bytes stream, size_t piece_size) {
    constexpr size_t kLongestOverlap = 256;
    for (searched_ = std::max(searched_, piece_size);
         searched_ + kLongestOverlap < stream.size();) {
      const size_t sync = AsText(stream).find(kAsyncPacket, searched_);
      if (sync == std::string_view::npos || sync + kLongestOverlap >= stream.size()) {
        searched_ = stream.size() - kLongestOverlap;
        break;
      }
      if (const size_t size = SizeToKnownState(unit, stream.subspan(sync, kLongestOverlap))) {
        return Overlap{sync, sync + size};
      }
      searched_ = sync + 1;
    }
    return std::nullopt;
  }

  // How far past an A-sync the context and the address are known; 0 if this is no place to cut.
  static size_t SizeToKnownState(const TraceUnit& unit, Bytes bytes) {
    using enum Packet::Type;
    bool has_info = false, has_context = false;
    for (PacketReader reader(unit, bytes); !reader.done();) {
      const Packet packet = reader.Next();
      switch (packet.type) {
        case kAddress:
          return has_info && (has_context || packet.context) ? packet.offset + packet.size : 0;
        case kTraceInfo: has_info = true; break;
        case kContext: has_context = has_info; break;
        case kAsync:
        case kAtoms:
        case kTraceOn:
        case kTimestamp:
        case kTimestampMarker:
        case kCycleCount:
        case kPadding:
        case kOther: break;
        default: return 0;
      }
    }
    return 0;
  }

  size_t counted_from_ = 0;
  size_t searched_ = 0;
};

}  // namespace

PieceCutter::Leftovers PieceCutter::CutFrames(const SharedBytes& frames, const UnitOf& unit_of,
                                              const Sink& sink) {
  // Small enough that a slice is still in the cache when its pieces are decoded.
  constexpr size_t kSliceSize = 128 << 10;
  Leftovers leftovers{.unlabelled_bytes = frames.view.size() % kFrameSize};
  std::map<size_t, Progress> progress;
  deframer_.Reset();

  for (Bytes rest = frames.view.first(frames.view.size() / kFrameSize * kFrameSize);
       !rest.empty();) {
    const Bytes slice = rest.first(std::min(rest.size(), kSliceSize));
    const size_t read = deframer_.Feed(slice);
    const bool at_barrier = read < slice.size();
    rest = rest.subspan(at_barrier ? read + kFrameSize : read);
    if (!at_barrier) ReleasePages(frames.Share(slice));

    const bool streams_end = at_barrier || rest.empty();
    for (const size_t id : deframer_.ids()) {
      const Bytes stream = deframer_.stream(id);
      if (stream.empty()) continue;
      size_t done = stream.size();
      if (const TraceUnit* unit = Deframer::IsRealId(id) ? unit_of(id) : nullptr) {
        done = progress[id].Advance(*unit, stream, piece_size_,
                                    [&](const Piece& piece) { sink(id, piece); });
        if (streams_end) sink(id, std::exchange(progress[id], {}).Last(stream.subspan(done)));
      } else if (Deframer::IsRealId(id)) {
        leftovers.unknown_source_bytes += stream.size();
      } else if (id == Deframer::kNoId) {
        leftovers.unlabelled_bytes += stream.size();
      }
      if (done && !streams_end) deframer_.DropFront(id, done);
    }
    if (at_barrier) deframer_.Reset();
    leftovers.barriers += at_barrier;
  }
  return leftovers;
}

void PieceCutter::CutRaw(const SharedBytes& packets, size_t id, const TraceUnit& unit,
                         const Sink& sink) const {
  const auto hand_out = [&](const Piece& piece) {
    sink(id, piece);
    ReleasePages(packets.Share(piece.bytes));
  };
  Progress progress;
  const size_t done = progress.Advance(unit, packets.view, piece_size_, hand_out);
  hand_out(progress.Last(packets.view.subspan(done)));
}

}  // namespace etmprof
