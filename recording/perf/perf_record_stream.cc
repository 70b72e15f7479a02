#include "recording/perf/perf_record_stream.h"

#include <utility>

namespace etmprof {

// Leaves `input` as it is unless a whole record is there.
std::optional<PerfRecord> PerfRecords::ReadFrom(InputFile& input) {
  const Bytes start = input.Peek(sizeof(perf_event_header));
  if (start.size() < sizeof(perf_event_header)) return std::nullopt;
  const auto header = LoadUnaligned<perf_event_header>(start.data());
  size_t size = header.size;
  if (header.type >= kRecordFirstOfSimpleperf) size |= size_t{header.misc} << 16;
  if (size < sizeof header || input.Peek(size).size() < size) return std::nullopt;
  const SharedBytes bytes = input.Read(size);
  return PerfRecord{header.type, header.misc, bytes.Share(bytes.view.subspan(sizeof header))};
}

// Two records are followed by bytes that their size leaves out.
void PerfRecords::ReadTrailingData(PerfRecord& record) {
  if (record.type != kRecordAuxtrace && record.type != kRecordTracingData) return;
  const size_t size_field = record.type == kRecordAuxtrace ? sizeof(uint64_t) : sizeof(uint32_t);
  uint64_t size = 0;
  std::memcpy(&size, record.body.view.data(), std::min(size_field, record.body.view.size()));
  // No buffer is that large, and finding out would read all the rest of a pipe into memory.
  if (input_.is_pipe() && size > uint64_t{4} << 30) input_ = InputFile({});
  record.trace = input_.Read(size);
  if (record.trace.view.size() < size) broke_off_ = true;
  ReleasePages(record.trace);  // Reading the record mapped some, and they are not needed yet.
}

void PerfRecords::ReleasePagesUpTo(const SharedBytes& read) {
  constexpr ptrdiff_t kStep = 4 << 20;
  if (!read.is_mapped) return;
  if (!unreleased_) unreleased_ = read.view.data();
  if (read.view.data() - unreleased_ < kStep) return;
  ReleasePages(read.Share({std::exchange(unreleased_, read.view.data()), read.view.data()}));
}

std::optional<PerfRecord> PerfRecords::NextInflated() {
  constexpr size_t kCostOfHolding = 256;
  while (true) {
    if (auto inner = ReadFrom(inflated_)) {
      budget_.Spend(kCostOfHolding);
      return inner;
    }
    auto record = ReadFrom(input_);
    if (!record) {
      if (!input_.Peek(1).empty() || !inflated_.Peek(1).empty()) broke_off_ = true;
      return std::nullopt;
    }
    ReleasePagesUpTo(record->body);
    if (record->type != kRecordCompressed && record->type != kRecordCompressed2) {
      ReadTrailingData(*record);
      return record;
    }
    Inflate(*record);
  }
}

// The payloads are one stream, so a record may start in one and end in the next, and nothing after
// damage can be inflated.
void PerfRecords::Inflate(const PerfRecord& compressed) {
  if (broke_off_) return;
  ByteReader payload = compressed.Reader();
  std::string bytes(AsText(inflated_.ReadToEnd().view));
  if (!inflater_) inflater_.emplace();
  budget_.Earn(payload.size());
  auto own_budget = InflationBudget::ForBuffer(payload.size());
  try {
    inflater_->Feed(
        compressed.type == kRecordCompressed ? payload.rest() : payload.Take(payload.U64()),
        own_budget, bytes);
  } catch (const PastLimit&) {
    throw;
  } catch (const Error&) {
    broke_off_ = true;
  }
  budget_.Spend(bytes.size());
  inflated_ = InputFile(SharedBytes::Own(std::move(bytes)));
}

std::optional<PerfRecord> PerfRecords::Next() {
  std::string parts;
  while (auto record = NextInflated()) {
    if (record->type == kRecordSplit) {
      parts += AsText(record->body.view);
    } else if (record->type != kRecordSplitEnd) {
      return record;
    } else {
      InputFile whole(SharedBytes::Own(std::exchange(parts, {})));
      if (auto joined = ReadFrom(whole)) return joined;
    }
  }
  return std::nullopt;
}

}  // namespace etmprof
