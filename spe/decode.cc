#include "spe/decode.h"

#include <absl/container/node_hash_map.h>

#include "branchlist/branch_stack.h"
#include "io/input_file.h"
#include "spe/sample_table.h"

namespace etmprof {

namespace {

// Says whose code a chunk's records are in.
class RecordOwners {
 public:
  RecordOwners(const AddressSpaces& spaces, const Chunk& chunk) : spaces_(spaces), chunk_(chunk) {}

  Owner OwnerOf(RuntimeAddress address, const SpeRecord& record) {
    if (record.context == context_ && last_.Contains(address) && last_.owner.binary) [[likely]]
      return last_.owner;
    return LookUp(address, record);
  }

 private:
  [[gnu::noinline]] Owner LookUp(RuntimeAddress address, const SpeRecord& record) {
    if (!layout_ || record.context != context_) {
      context_ = record.context;
      auto known = layouts_.find(context_);
      if (known == layouts_.end())
        known = layouts_.emplace(context_, LayoutDuring(chunk_.window)).first;
      layout_ = &known->second;
    }
    last_ = layout_->At(address);
    const Owner owner = last_.owner;
    if (owner.loss != Loss::kAmbiguous || !chunk_.clock || !record.timestamp) return owner;
    const uint64_t time = chunk_.clock->Nanoseconds(record.timestamp);
    const TimeWindow moment{{time, 0}, {time, UINT64_MAX}};
    if (!moment.Meets(chunk_.window)) return owner;
    const Owner narrowed = LayoutDuring(moment).At(address).owner;
    return narrowed.loss == Loss::kUnmapped ? owner : narrowed;
  }

  Layout LayoutDuring(TimeWindow window) const {
    return spaces_.LayoutOf(chunk_.Threads(spaces_, chunk_.sources->at(0), context_, window),
                            window);
  }

  const AddressSpaces& spaces_;
  const Chunk& chunk_;
  absl::node_hash_map<uint32_t, Layout> layouts_;
  uint32_t context_ = 0;
  const Layout* layout_ = nullptr;
  Region last_ = kNothing;
};

}  // namespace

struct SpeDecoder::Worker {
  SampleTable samples;
  Totals totals;
};

SpeDecoder::SpeDecoder(Recording& recording, SpeOptions options)
    : recording_(recording),
      options_(std::move(options)),
      workers_(options_.threads),
      pool_(options_.threads) {}

SpeDecoder::~SpeDecoder() = default;

void SpeDecoder::Submit(Chunk chunk) {
  pool_.Submit(
      [this, chunk = std::move(chunk)](size_t worker) { DecodeChunk(chunk, workers_[worker]); });
}

void SpeDecoder::DecodeChunk(const Chunk& chunk, Worker& worker) const {
  constexpr size_t kBetweenReleases = 2 << 20;
  if (!chunk.interval && !options_.list)
    return worker.totals.losses.Add(Loss::kUnannouncedData, chunk.bytes.view.size());
  RecordOwners owners(recording_.spaces, chunk);
  SpeRecordReader reader(chunk.bytes.view);
  size_t released = 0;
  uint64_t branches = 0;
  for (SpeRecord record; reader.Next(record);) {
    if (record.offset - released > kBetweenReleases) {
      ReleasePages(chunk.bytes.Share(chunk.bytes.view.subspan(released, record.offset - released)));
      released = record.offset;
    }
    if (options_.list) {
      options_.list(chunk.sources->at(0).cpu, record);
      continue;
    }
    if (record.operation != SpeRecord::Operation::kBranch || !record.is_retired()) continue;
    const Owner from = owners.OwnerOf(record.address, record);
    if (from.loss) {
      const Loss cause = from.loss == Loss::kAmbiguous ? Loss::kAmbiguousSample : *from.loss;
      worker.totals.losses.Add(cause, chunk.interval);
    }
    branches += from.loss || from.binary;
    // Early cores give no target for a branch that is not taken.
    const bool has_target = record.target || !record.is_taken();
    const RuntimeAddress target{__builtin_unpredictable(record.is_taken())
                                    ? record.target.value_or(RuntimeAddress()).value
                                    : record.address.value + 4};
    const Owner to = has_target ? owners.OwnerOf(target, record) : Owner();
    if (!from.binary && !to.binary) continue;
    const uint64_t elsewhere = has_target ? Branch::kOutside : Branch::kUnknown;
    const SampledBranch branch{from.binary ? from.InSection(record.address) : Branch::kOutside,
                               to.binary ? to.InSection(target) : elsewhere, record.is_taken(),
                               record.is_mispredicted()};
    worker.samples.Add({from.binary, to.binary, branch}, chunk.interval);
  }
  AddTo(worker.totals.paths, Times(branches, chunk.interval));
  worker.totals.losses.Add(Loss::kBadSample, reader.damaged_bytes());
  ReleasePages(chunk.bytes.Share(chunk.bytes.view.subspan(released)));
  options_.on_progress(chunk.bytes.view.size());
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
    for (const auto& [edge, samples, executions] : worker.samples.Take()) {
      Section *from = section_of(edge.from_binary), *to = section_of(edge.to_binary);
      CountSampledBranch({from, edge.branch.from}, {to, edge.branch.to}, edge.branch, executions);
      if (from) AddTo(from->samples, samples);
      if (from) AddTo(from->fitting_paths, executions);
      if (to && to != from) AddTo(to->samples, samples);
    }
  }
  for (auto& entry : sections) recording_.counts.Add(std::move(entry.second));
}

}  // namespace etmprof
