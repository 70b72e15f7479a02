#include "etm/engines/decode.h"

#include "etm/engines/fast/fast_engine.h"
#include "etm/engines/opencsd/opencsd_engine.h"
#include "etm/packets/packet_reader.h"
#include "io/error.h"
#include "io/worker_pool.h"

namespace etmprof {
namespace {

uint64_t TickOf(Time time) { return time.nanoseconds ? time.nanoseconds : time.sequence; }

// Each worker counts apart, and the counts are summed at the end.
class Decoder {
 public:
  explicit Decoder(const DecodeOptions& options)
      : options_(options),
        policy_{std::bind_front(&Decoder::IsNeeded, this), options.keeps_paths,
                options.max_path_bytes},
        recording_(options.find_code),
        workers_(options.threads),
        parts_(options.threads),
        pool_(options.threads) {
    ChunkSink sink{std::bind_front(&Decoder::Submit, this), [this] { pool_.Finish(); }};
    recording_.HandOut(Chunk::Kind::kCoreSightFrames, sink);
    sink.recognises = [](Bytes bytes) { return AsText(bytes).starts_with(kAsyncPacket); };
    recording_.HandOut(Chunk::Kind::kCoreSightRaw, sink);
  }

  BranchList Run(const std::function<void(Recording&)>& read) {
    read(recording_);
    pool_.Finish();
    for (const auto& [since, until] : recording_.lost_chunks) {
      if (options_.journal) options_.journal->NoteLostChunk(TickOf(since), TickOf(until));
    }

    for (size_t i = 0; i < workers_.size(); ++i) {
      if (workers_[i]) pool_.Submit([this, i](size_t) { FinishWorker(i); });
    }
    pool_.Finish();

    BranchList sum;
    sum.totals = recording_.counts.totals;
    for (Section& section : recording_.counts.TakeSections()) {
      if (IsNeeded(section.label)) sum.Add(std::move(section));
    }
    for (BranchList& part : parts_) sum.Add(std::move(part));
    sum.CountAsOneRecording();
    for (Section& section : sum.sections()) section.is_emulated = recording_.is_emulated;
    return sum;
  }

 private:
  using Marks = std::vector<Deframer::Mark>;

  struct Worker {
    Worker(const CountingPolicy& policy, const DecodeOptions& options)
        : sink(policy, options.journal), cutter(options.piece_size, sink.keeps_order()) {}
    PathSink sink;
    FastEngine fast{sink};
    PieceCutter cutter;
  };

  // The paths of the kernel and its modules run into each other, so all are kept if one is wanted.
  bool IsNeeded(const SectionLabel& label) const {
    return options_.wanted(label) ||
           (label.role != Role::kUser && recording_.HasKernelCode(options_.wanted));
  }

  Worker& WorkerAt(size_t index) {
    if (!workers_[index]) workers_[index] = std::make_unique<Worker>(policy_, options_);
    return *workers_[index];
  }

  void FinishWorker(size_t index) {
    parts_[index] = std::exchange(workers_[index], nullptr)->sink.Finish();
    if (workers_.size() == 1) return;
    // Summing the parts is one thread's work, and would otherwise include sorting them.
    for (const Section& section : parts_[index].sections()) {
      ForEachTable([&](auto table) { table.In(section).Settle(); });
    }
  }

  void Submit(Chunk chunk) {
    pool_.Submit(
        [this, shared = std::make_shared<const Chunk>(std::move(chunk)),
         number = chunks_++](size_t worker) { DecodeChunk(shared, number, WorkerAt(worker)); });
  }

  void DecodeChunk(const std::shared_ptr<const Chunk>& chunk, uint32_t number, Worker& worker) {
    const auto& sources = *chunk->sources;
    uint32_t pieces = 0;
    const auto on_piece = [&](size_t id, const Piece& piece) {
      const TraceSource& source = sources.at(id);
      const PieceOrder order{uint64_t{source.cpu} << 8 | id,
                             number,
                             pieces++,
                             TickOf(chunk->window.since),
                             TickOf(chunk->window.until),
                             piece.counted_from > 0};
      Marks marks = worker.sink.keeps_order() && chunk->is_framed()
                        ? worker.cutter.MarksOf(id, piece)
                        : Marks();
      if (piece.bytes.size() < options_.piece_size || !pool_.WantsWork()) {
        return DecodePiece({recording_.spaces, *chunk, source, piece}, order, marks, worker);
      }
      pool_.Share([this, chunk, &source, order, marks = std::move(marks), from = piece.counted_from,
                   copy = std::string(AsText(piece.bytes))](size_t other) {
        DecodePiece({recording_.spaces, *chunk, source, {AsBytes(copy), from}}, order, marks,
                    WorkerAt(other));
      });
    };
    if (!chunk->is_framed()) {
      const auto& [id, source] = *sources.begin();
      return worker.cutter.CutRaw(chunk->bytes, id, source.unit, on_piece);
    }
    const auto unit_of = [&](size_t id) {
      return sources.contains(id) ? &sources.at(id).unit : nullptr;
    };
    const PieceCutter::Leftovers left = worker.cutter.CutFrames(chunk->bytes, unit_of, on_piece);
    worker.sink.counts.losses.Add(Loss::kWrappedBuffer, left.barriers);
    worker.sink.counts.losses.Add(Loss::kUnknownSource, left.unknown_source_bytes);
    worker.sink.counts.losses.Add(Loss::kUnsynced, left.unlabelled_bytes);
  }

  void DecodePiece(const Job& job, const PieceOrder& order, const Marks& marks,
                   Worker& worker) const {
    PathSink& sink = worker.sink;
    sink.BeginPiece(order, job.piece.bytes, marks);
    if (options_.listing) {
      ListPiece(job, *options_.listing);
    } else if (options_.engine == Engine::kOpenCsd) {
      DecodeWithOpenCsd(job, sink);
    } else if (const auto declined = worker.fast.Decode(job)) {
      if (options_.engine == Engine::kFast) {
        throw Error("the fast engine does not decode trace with {}. Use --engine auto",
                    declined->feature);
      }
      DecodeWithOpenCsd({job.spaces, job.chunk, job.source, declined->rest}, sink);
    }
    sink.EndPiece();
    options_.on_progress(job.piece.bytes.size() - job.piece.counted_from);
  }

  const DecodeOptions& options_;
  const CountingPolicy policy_;
  Recording recording_;
  uint32_t chunks_ = 0;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<BranchList> parts_;
  WorkerPool pool_;  // Last, so that its threads stop before what they use goes.
};

}  // namespace

BranchList Decode(const std::function<void(Recording&)>& read, const DecodeOptions& options) {
  return Decoder(options).Run(read);
}

}  // namespace etmprof
