#include "etm/engines/decode.h"

#include "etm/engines/fast/fast_engine.h"
#include "etm/engines/opencsd/opencsd_engine.h"
#include "etm/packets/packet_reader.h"
#include "io/error.h"
#include "io/worker_pool.h"

namespace etmprof {
namespace {

uint64_t TickOf(Time time) { return time.nanoseconds ? time.nanoseconds : time.sequence; }

}  // namespace

// Each worker counts apart, and the counts are summed at the end.
class EtmDecoder::Workers {
 public:
  Workers(Recording& recording, const DecodeOptions& options)
      : options_(options),
        policy_{std::bind_front(&Workers::IsNeeded, this), options.keeps_paths,
                options.max_path_bytes},
        recording_(recording),
        workers_(options.threads),
        parts_(options.threads),
        pool_(options.threads) {
    ChunkSink sink{std::bind_front(&Workers::Submit, this), std::bind_front(&Workers::Await, this)};
    recording_.HandOut(Chunk::Kind::kCoreSightFrames, sink);
    sink.recognises = [](Bytes bytes) { return AsText(bytes).starts_with(kAsyncPacket); };
    recording_.HandOut(Chunk::Kind::kCoreSightRaw, sink);
  }

  void Finish() {
    Await();
    for (const auto& [since, until] : recording_.lost_chunks) {
      if (options_.journal) options_.journal->NoteLostChunk(TickOf(since), TickOf(until));
    }

    for (size_t i = 0; i < workers_.size(); ++i) {
      if (workers_[i]) pool_.Submit([this, i](size_t) { FinishWorker(i); });
    }
    pool_.Finish();

    for (BranchList& part : parts_) recording_.counts.Add(std::move(part));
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

  bool IsNeeded(const SectionLabel& label) const {
    return recording_.IsNeeded(label, options_.wanted);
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

  void Await() {
    SubmitWaiting();
    pool_.Finish();
    for (const auto& worker : workers_) {
      if (worker) worker->sink.layouts.Forget();
    }
  }

  // Waking a thread takes longer than decoding a small chunk, so those go to it together.
  void Submit(Chunk chunk) {
    waiting_bytes_ += chunk.bytes.view.size();
    waiting_.push_back(std::make_shared<const Chunk>(std::move(chunk)));
    if (waiting_bytes_ >= options_.piece_size || workers_.size() == 1) SubmitWaiting();
  }

  void SubmitWaiting() {
    if (waiting_.empty()) return;
    const uint32_t first = std::exchange(chunks_, chunks_ + waiting_.size());
    waiting_bytes_ = 0;
    pool_.Submit([this, first, chunks = std::exchange(waiting_, {})](size_t worker) {
      for (uint32_t i = 0; i < chunks.size(); ++i)
        DecodeChunk(chunks[i], first + i, WorkerAt(worker));
    });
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
    sink.BeginPiece(order, job, marks);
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
  Recording& recording_;
  uint32_t chunks_ = 0;
  std::vector<std::shared_ptr<const Chunk>> waiting_;
  size_t waiting_bytes_ = 0;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<BranchList> parts_;
  WorkerPool pool_;  // Last, so that its threads stop before what they use goes.
};

EtmDecoder::EtmDecoder(Recording& recording, const DecodeOptions& options)
    : workers_(std::make_unique<Workers>(recording, options)) {}

EtmDecoder::~EtmDecoder() = default;

void EtmDecoder::Finish() { workers_->Finish(); }

BranchList Decode(const std::function<void(Recording&)>& read, const DecodeOptions& options) {
  Recording recording(options.find_code);
  EtmDecoder decoder(recording, options);
  read(recording);
  decoder.Finish();
  return recording.TakeCounts(options.wanted);
}

}  // namespace etmprof
