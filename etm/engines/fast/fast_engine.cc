// The fast engine.
//
// A profile needs counts, not order, and programs repeat themselves. Nearly all of a trace is one
// pattern: a few atom packets, then the address packet of an indirect branch. With the address
// before them, those bytes fix every instruction that ran in between. So the inner loop does not
// look at the code, or even unpack the atoms. It counts (start, atom bytes, next address) in a hash
// table, and each distinct path is walked once, later, and multiplied by its count.
//
// That is exact because the walk of a path depends on nothing but the path and the code. Keys hold
// code ids, so processes that load a binary at different addresses share their entries.
//
// Trace with many timestamps or cycle counts, or with a return stack, goes through BatchCounter to
// the same table. At any other packet, PathCutter takes over, one packet at a time, until a path
// starts again.
#include "etm/engines/fast/fast_engine.h"

#include "etm/engines/paths/path_cutter.h"
#include "etm/packets/path_scanner.h"

namespace etmprof {
namespace {

class PieceDecoder {
 public:
  PieceDecoder(const Job& job, PathSink& sink, FastEngine::Caches& caches)
      : job_(job),
        sink_(sink),
        caches_(caches),
        locator_(job, sink.layouts),
        reader_(job.source.unit, job.piece.bytes),
        scanner_(job.piece.bytes),
        cutter_(job, PathCutter::Scope::kAllPaths, locator_, sink),
        needs_batches_(job.source.unit.uses_return_stack() ||
                       (sink.keeps_times() && job.source.unit.tells_time())) {}

  std::optional<Declined> Run() {
    while (!reader_.done()) {
      if (needs_batches_ || has_much_timing_) {
        if (cutter_.is_synced()) CountBatches();
      } else if (const auto start = cutter_.BetweenPaths()) {
        if (!cutter_.module_returns().empty()) {
          CountPathsFrom<true>(*start);
        } else {
          CountPathsFrom<false>(*start);
        }
      }
      if (cutter_.is_synced()) {
        const size_t offset = reader_.cursor().offset;
        cutter_.ConsumeAtoms(reader_.NextAtoms(), offset);
        if (reader_.done()) break;
      }
      const Packet packet = reader_.Next();
      const char* feature = cutter_.is_synced() ? WhyDeclined(packet) : nullptr;
      if (feature) return Declined{feature, cutter_.TakeRemainder()};
      cutter_.Consume(packet);
      if (packet.IsTiming()) NoteTimingPacket(packet.offset);
    }
    cutter_.Finish();
    return std::nullopt;
  }

 private:
  // Below about one in so many bytes, it is quicker to leave the paths that have one to the cutter.
  static constexpr size_t kBytesATimingPacket = 96;

  void NoteTimingPacket(size_t offset) {
    const size_t earlier =
        std::exchange(timing_packets_[++timing_seen_ % timing_packets_.size()], offset);
    has_much_timing_ |= timing_seen_ > timing_packets_.size() &&
                        offset - earlier < kBytesATimingPacket * timing_packets_.size();
  }

  void CountBatches() {
    if (!caches_.batches) caches_.batches = std::make_unique<BatchCounter>(sink_);
    BatchCounter& batches = *caches_.batches;
    const TraceUnit& unit = job_.source.unit;
    PacketReader::Cursor& cursor = reader_.cursor();
    for (bool has_more = true; has_more;) {
      const size_t first_offset = cursor.offset;
      has_more = batches.batch.Scan(unit, job_.piece.bytes, cursor);
      const size_t size = cursor.offset - first_offset;
      if (size == 0) return;
      batches.Count(cutter_, reader_, Ids(), unit.uses_return_stack());
      if (size > 10 * kBytesATimingPacket &&
          2 * kBytesATimingPacket * batches.batch.timing_packets() < size) {
        has_much_timing_ = false;
        if (!needs_batches_) return;
      }
    }
  }

  CodeIdCache& Ids() {
    const PathSettings settings{InstructionSet::kA64, job_.source.unit.waits_make_atoms()};
    for (std::optional<CodeIdCache>& ids : caches_.ids) {
      if (ids && ids->IsFor(settings, locator_.layout())) return *ids;
    }
    return caches_.ids[caches_.ids_made++ % caches_.ids.size()].emplace(sink_.code_ids, settings,
                                                                        locator_.layout());
  }

  // Goes on for as long as the trace has the common pattern and stays in binaries. Kept out of line
  // so that it has the registers to itself. Only ETE trace of a kernel module ever awaits a return.
  template <bool kAwaitsReturn>
  [[gnu::noinline]] void CountPathsFrom(RuntimeAddress start) {
    CodeIdCache& ids = Ids();
    CodeId from = ids.At(start).value_or(0);
    if (!from) return;
    PacketReader::Cursor& cursor = reader_.cursor();
    const size_t first_offset = cursor.offset;
    static_assert(PathScanner::kStep <= PathTable::kMostKeysAtOnce);
    std::array<PathTable::Key, PathScanner::kStep> keys;
    for (bool has_more = true; has_more;) {
      PathTable::Key* key = keys.data();
      has_more = scanner_.Scan(cursor, [&](auto atoms, RuntimeAddress next) {
        if (!PathTable::IsWorthCounting(atoms)) return false;
        if (kAwaitsReturn && cutter_.module_returns().Has(next)) [[unlikely]]
          return false;
        const std::optional<CodeId> to = ids.At(next);
        if (!to) return false;
        if constexpr (std::is_same_v<decltype(atoms), Bytes>) {
          if (sink_.keeps_order()) [[unlikely]] {
            sink_.Add({keys.data(), std::exchange(key, keys.data())});
            Atoms unpacked;
            AppendAtoms(atoms, unpacked);
            sink_.Add(std::exchange(from, *to), unpacked, *to);
            return true;
          }
        }
        *key++ = {sink_.WordFor(atoms), std::exchange(from, *to), *to};
        return true;
      });
      sink_.Add({keys.data(), key});
    }
    if (cursor.offset != first_offset) cutter_.SkipTo({cursor.history[0]}, cursor.offset);
  }

  const Job& job_;
  PathSink& sink_;
  FastEngine::Caches& caches_;
  Locator locator_;
  PacketReader reader_;
  PathScanner scanner_;
  PathCutter cutter_;
  const bool needs_batches_;
  // Timing packets are timestamps and cycle counts.
  std::array<size_t, 4> timing_packets_{};  // Where the last few were.
  size_t timing_seen_ = 0;
  bool has_much_timing_ = false;
};

}  // namespace

std::optional<Declined> FastEngine::Decode(const Job& job) {
  if (const char* feature = job.source.unit.WhyNoPaths()) return Declined{feature, job.piece};
  return PieceDecoder(job, sink_, caches_).Run();
}

}  // namespace etmprof
