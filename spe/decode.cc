#include "spe/decode.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <array>
#include <map>
#include <optional>
#include <utility>

#include "branchlist/branch_stack.h"
#include "io/input_file.h"
#include "spe/sample_table.h"

namespace etmprof {

namespace {

// By the numbers that edges have for them. 0 is for none.
using NumberedBinaries = absl::flat_hash_map<uint32_t, const TracedBinary*>;

// One end of a sampled branch.
struct BranchEnd {
  uint64_t address = Branch::kOutside;  // In the binary's section.
  uint32_t binary = 0;
  std::optional<Loss> loss;
};

// Says whose code a chunk's records are in. One sample tells nothing of the next one's binary, so a
// test for the last one would often be mispredicted. A small table by address nearly always hits.
class RecordOwners {
 public:
  RecordOwners(const AddressSpaces& spaces, const Chunk& chunk, NumberedBinaries& binaries)
      : spaces_(spaces), chunk_(chunk), binaries_(binaries) {}

  BranchEnd EndAt(RuntimeAddress address, const SpeRecord& record) {
    Known& known = known_[(address.value >> 16) * 0x9e3779b97f4a7c15 >> 56];
    if (address - known.first < known.size && record.context == known.context) [[likely]]
      return {address.value - known.bias, known.binary};
    return LookUp(address, record.context, record.timestamp, known);
  }

 private:
  // A region of a binary, in one thread.
  struct Known {
    RuntimeAddress first;
    uint64_t size = 0, bias = 0;
    uint32_t binary = 0, context = 0;
  };

  [[gnu::noinline]] BranchEnd LookUp(RuntimeAddress address, uint32_t context, uint64_t timestamp,
                                     Known& known) {
    auto layout = layouts_.find(context);
    if (layout == layouts_.end())
      layout = layouts_.emplace(context, LayoutOf(context, chunk_.window)).first;
    const Region region = layout->second.At(address);
    const Owner owner = region.owner.loss == Loss::kAmbiguous
                            ? OwnerByTime(address, context, timestamp)
                            : region.owner;
    if (!owner.binary) return {.loss = owner.loss};
    const uint32_t number = owner.binary->index() + 1;
    binaries_.try_emplace(number, owner.binary);
    if (region.owner.binary)
      known = {region.first, region.last - region.first + 1, owner.bias, number, context};
    return {owner.InSection(address), number};
  }

  Owner OwnerByTime(RuntimeAddress address, uint32_t context, uint64_t timestamp) const {
    const Owner undecided{.loss = Loss::kAmbiguousSample};
    if (!chunk_.clock || !timestamp) return undecided;
    const uint64_t time = chunk_.clock->Nanoseconds(timestamp);
    const TimeWindow moment{{time, 0}, {time, UINT64_MAX}};
    if (!moment.Meets(chunk_.window)) return undecided;
    const Owner owner = LayoutOf(context, moment).At(address).owner;
    return owner.loss == Loss::kUnmapped || owner.loss == Loss::kAmbiguous ? undecided : owner;
  }

  Layout LayoutOf(uint32_t context, TimeWindow window) const {
    return spaces_.LayoutOf(chunk_.Threads(spaces_, chunk_.sources->at(0), context, window),
                            window);
  }

  const AddressSpaces& spaces_;
  const Chunk& chunk_;
  NumberedBinaries& binaries_;
  absl::node_hash_map<uint32_t, Layout> layouts_;
  std::array<Known, 256> known_;
};

// Returns the number of bytes that were damaged. All but the noinline functions become one loop, in
// which a record stays in registers.
size_t ForEachSpeRecord(const SharedBytes& bytes, const auto& take) {
  constexpr size_t kBetweenReleases = 2 << 20;
  SpeRecordReader reader(bytes.view);
  size_t released = 0;
  for (SpeRecord record; reader.Next(record);) {
    if (record.offset - released > kBetweenReleases) [[unlikely]] {
      ReleasePages(bytes.Share(bytes.view.subspan(released, record.offset - released)));
      released = record.offset;
    }
    take(record);
  }
  ReleasePages(bytes.Share(bytes.view.subspan(released)));
  return reader.damaged_bytes();
}

}  // namespace

struct SpeDecoder::Worker {
  std::map<uint64_t, SampleTable> samples;  // By their interval.
  NumberedBinaries binaries;
  Totals totals;
};

SpeDecoder::SpeDecoder(Recording& recording, SpeOptions options)
    : recording_(recording),
      options_(std::move(options)),
      workers_(options_.threads),
      pool_(options_.threads) {}

SpeDecoder::~SpeDecoder() = default;

// A chunk alone takes hardly longer than waking a thread for it.
void SpeDecoder::Submit(Chunk chunk) {
  constexpr size_t kBatchBytes = 2 << 20;
  if (options_.list) return List(chunk);
  batch_bytes_ += chunk.bytes.view.size();
  batch_.push_back(std::move(chunk));
  if (batch_bytes_ >= kBatchBytes) SubmitBatch();
}

void SpeDecoder::SubmitBatch() {
  pool_.Submit([this, chunks = std::exchange(batch_, {}),
                bytes = std::exchange(batch_bytes_, 0)](size_t worker) {
    for (const Chunk& chunk : chunks) Count(chunk, recording_.spaces, workers_[worker]);
    options_.on_progress(bytes);
  });
}

void SpeDecoder::Await() {
  if (!batch_.empty()) SubmitBatch();
  pool_.Finish();
}

void SpeDecoder::List(const Chunk& chunk) const {
  ForEachSpeRecord(chunk.bytes, [&](const SpeRecord& record) {
    options_.list(chunk.sources->at(0).cpu, record);
  });
}

void SpeDecoder::Count(const Chunk& chunk, const AddressSpaces& spaces, Worker& worker) {
  Totals& totals = worker.totals;
  if (!chunk.interval) return totals.losses.Add(Loss::kUnannouncedData, chunk.bytes.view.size());
  RecordOwners owners(spaces, chunk, worker.binaries);
  SampleTable& samples = worker.samples[chunk.interval];
  const size_t damaged = ForEachSpeRecord(chunk.bytes, [&](const SpeRecord& record) {
    if (record.operation != SpeRecord::Operation::kBranch || !record.is_retired()) return;
    const BranchEnd from = owners.EndAt(record.address, record);
    if (from.loss) {
      totals.losses.Add(*from.loss, chunk.interval);
      AddTo(totals.paths, chunk.interval);
    }
    // Early cores give no target for a branch that is not taken.
    BranchEnd to{Branch::kUnknown};
    if (record.target.has_value() || !record.is_taken()) [[likely]] {
      const uint64_t target = record.target.value_or(RuntimeAddress()).value,
                     next = record.address.value + 4;
      to = owners.EndAt({__builtin_unpredictable(record.is_taken()) ? target : next}, record);
    }
    if (!from.binary && !to.binary) return;
    samples.Add({from.address, to.address, from.binary, to.binary, record.is_taken(),
                 record.is_mispredicted()});
  });
  totals.losses.Add(Loss::kBadSample, damaged);
}

void SpeDecoder::Finish() {
  Await();
  std::map<const TracedBinary*, Section> sections;
  const auto section_of = [&](const TracedBinary* binary) -> Section* {
    if (!binary) return nullptr;
    const auto [entry, is_new] = sections.try_emplace(binary);
    if (is_new) entry->second = {.label = binary->label(), .origin = Origin::kSpe};
    return &entry->second;
  };
  for (Worker& worker : workers_) {
    recording_.counts.totals.Add(worker.totals);
    for (auto& [interval, table] : worker.samples) {
      for (const auto& [edge, samples] : table.Take()) {
        Section* const from = section_of(worker.binaries[edge.from_binary]);
        Section* const to = section_of(worker.binaries[edge.to_binary]);
        const uint64_t executions = Times(samples, interval);
        CountSampledBranch({from, edge.from}, {to, edge.to},
                           {edge.from, edge.to, edge.is_taken != 0, edge.is_mispredicted != 0},
                           executions);
        if (to && to != from) AddTo(to->samples, samples);
        if (!from) continue;
        AddTo(from->samples, samples);
        AddTo(from->fitting_paths, executions);
        AddTo(recording_.counts.totals.paths, executions);
      }
    }
  }
  for (auto& entry : sections) recording_.counts.Add(std::move(entry.second));
}

}  // namespace etmprof
