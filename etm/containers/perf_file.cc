#include "etm/containers/perf_file.h"

namespace etmprof {
namespace {

constexpr std::string_view kMagic = "PERFILE2";
constexpr size_t kPipeHeaderSize = 16;

struct FileSection {
  uint64_t offset;
  uint64_t size;

  bool IsInside(Bytes file) const { return offset <= file.size() && size <= file.size() - offset; }
  Bytes In(Bytes file) const { return ByteReader(file, "the header").Skip(offset).Take(size); }
};

// Of the 64-bit fields that these bits of `sample_type` ask for, how many there are.
size_t FieldCount(const perf_event_attr& attribute, uint64_t bits) {
  return std::popcount(attribute.sample_type & bits);
}

}  // namespace

bool IsPerfFile(Bytes start) { return AsText(start).starts_with(kMagic); }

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
  const uint64_t size =
      record.type == kRecordAuxtrace ? record.Reader().U64() : record.Reader().U32();
  record.trace = input_.Read(size);
  if (record.trace.view.size() < size) broke_off_ = true;
  ReleasePages(record.trace);  // Reading the record mapped some, and they are not needed yet.
}

std::optional<PerfRecord> PerfRecords::NextInflated() {
  while (true) {
    if (auto inner = ReadFrom(inflated_)) return inner;
    auto record = ReadFrom(input_);
    if (!record) {
      if (!input_.Peek(1).empty() || !inflated_.Peek(1).empty()) broke_off_ = true;
      return std::nullopt;
    }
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
  auto budget = InflationBudget::ForTrace(payload.size());
  try {
    inflater_->Feed(
        compressed.type == kRecordCompressed ? payload.rest() : payload.Take(payload.U64()), budget,
        bytes);
  } catch (const Error&) {
    broke_off_ = true;
  }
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

PerfFile::PerfFile(InputFile input) {
  if (ByteReader(input.Peek(kPipeHeaderSize), "the header").Skip(kMagic.size()).U64() ==
      kPipeHeaderSize) {
    is_pipe_ = true;
    input.Read(kPipeHeaderSize);
    records_ = PerfRecords(std::move(input));
  } else {
    ReadSections(input.ReadToEnd());
    records_ = Reread();
  }
}

void PerfFile::ReadSections(const SharedBytes& file) {
  ByteReader header(file.view, "the header");
  const uint64_t entry_size = header.Skip(kPipeHeaderSize).U64();
  const auto attributes = header.Read<FileSection>();
  auto data = header.Read<FileSection>();
  header.Skip(sizeof(FileSection));

  for (ByteReader entries(attributes.In(file.view), "the header"); !entries.empty();) {
    const Bytes attribute = entries.Take(entry_size - sizeof(FileSection));
    AddAttribute(attribute, entries.Read<FileSection>().In(file.view));
  }

  // A recorder fills in the size of its data, and writes the features, only when it finishes.
  // simpleperf's --decode-etm finishes with no data, and then the features' table is where it would
  // be.
  const auto starts_with_table = [&] {
    uint64_t features = 0;
    for (const uint64_t word : ByteReader(header).Read<std::array<uint64_t, 4>>())
      features += std::popcount(word);
    return features && file.view.size() - data.offset >= 8 &&
           LoadUnaligned<uint64_t>(&file.view[data.offset]) ==
               data.offset + features * sizeof(FileSection);
  };
  unfinished_ = !data.IsInside(file.view) || (data.size == 0 && !starts_with_table());
  if (unfinished_) data.size = file.view.size() - std::min<uint64_t>(data.offset, file.view.size());
  data_ = file.Share(data.In(file.view));
  if (unfinished_) return;

  ByteReader table(file.view.subspan(data.offset + data.size), "the feature table");
  for (int word = 0; word < 4; ++word) {
    for (uint64_t bits = header.U64(); bits; bits &= bits - 1) {
      const auto section = table.size() < sizeof(FileSection) ? FileSection{UINT64_MAX, 0}
                                                              : table.Read<FileSection>();
      if (section.IsInside(file.view)) {
        features_[PerfFeature{word * 64 + std::countr_zero(bits)}] =
            file.Share(section.In(file.view));
      } else {
        unfinished_ = true;
      }
    }
  }
}

void PerfFile::AddAttribute(Bytes attribute, Bytes ids) {
  // Attributes grow at their end, so a shorter one has zeros there and a longer one is cut.
  perf_event_attr& added = attributes_.emplace_back();
  std::copy_n(attribute.begin(), std::min(attribute.size(), sizeof added),
              reinterpret_cast<uint8_t*>(&added));
  for (ByteReader reader(ids, "the header"); reader.size() >= sizeof(uint64_t);) {
    attribute_by_id_[reader.U64()] = attributes_.size() - 1;
  }
}

std::optional<PerfRecord> PerfFile::NextRecord() {
  auto record = records_.Next();
  if (!record || !is_pipe()) return record;
  ByteReader body = record->Reader();
  if (record->type == kRecordAttribute) {
    const Bytes attribute = body.Take(record->Reader().Skip(sizeof(uint32_t)).U32());
    AddAttribute(attribute, body.rest());
  } else if (record->type == kRecordFeature) {
    const auto feature = static_cast<PerfFeature>(body.U64());
    features_[feature] = record->body.Share(body.rest());
  }
  return record;
}

SharedBytes PerfFile::Feature(PerfFeature feature) const {
  const auto found = features_.find(feature);
  return found == features_.end() ? SharedBytes() : found->second;
}

const perf_event_attr& PerfFile::AttributeOf(const PerfRecord& record) const {
  if (attributes_.empty()) throw Error("it describes no event. Record again");
  const perf_event_attr& first = attributes_.front();
  const bool is_sample = record.type == PERF_RECORD_SAMPLE;
  if (attributes_.size() == 1 || !(is_sample || first.sample_id_all)) return first;

  // Events may differ in their fields, but all have their id at the same distance from one end.
  size_t fields_outside = 0;
  if (!(first.sample_type & PERF_SAMPLE_IDENTIFIER)) {
    if (!(first.sample_type & PERF_SAMPLE_ID)) return first;
    fields_outside = FieldCount(
        first, is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                         : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
  }
  ByteReader body = record.Reader();
  body.Skip(is_sample ? 8 * fields_outside : body.size() - 8 * (fields_outside + 1));
  const auto found = attribute_by_id_.find(body.U64());
  return found == attribute_by_id_.end() ? first : attributes_[found->second];
}

SampleId PerfFile::SampleIdOf(const PerfRecord& record) const {
  const perf_event_attr& attribute = AttributeOf(record);
  if (!attribute.sample_id_all) return {};
  constexpr uint64_t kIds = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;
  ByteReader body = record.Reader();
  body.Skip(body.size() - 8 * FieldCount(attribute, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | kIds |
                                                        PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
  SampleId id;
  if (attribute.sample_type & PERF_SAMPLE_TID) id.tid = body.Skip(sizeof(uint32_t)).U32();
  if (attribute.sample_type & PERF_SAMPLE_TIME) id.nanoseconds = body.U64();
  body.Skip(FieldCount(attribute, kIds), 8);
  if (attribute.sample_type & PERF_SAMPLE_CPU) id.cpu = body.U32();
  return id;
}

}  // namespace etmprof
