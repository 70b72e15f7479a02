#include "recording/perf/perf_file.h"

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
  announced_size_ = data.size;
  header.Skip(sizeof(FileSection));

  ByteReader room_for_ids(file.view, "the header");  // Each event has its own.
  for (ByteReader entries(attributes.In(file.view), "the header"); !entries.empty();) {
    const Bytes attribute = entries.Take(entry_size - sizeof(FileSection));
    const auto ids = entries.Read<FileSection>();
    room_for_ids.Skip(ids.size);
    AddAttribute(attribute, ids.In(file.view));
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
  if (constexpr size_t kConfig3 = 128; attribute.size() >= kConfig3 + sizeof(uint64_t))
    attributes_.back().config3 = LoadUnaligned<uint64_t>(&attribute[kConfig3]);
  for (ByteReader reader(ids, "the header"); reader.size() >= sizeof(uint64_t);) {
    attribute_by_id_[reader.U64()] = attributes_.size() - 1;
  }
}

void PerfFile::ReadPipeHeader(const PerfRecord& record) {
  ByteReader body = record.Reader();
  if (record.type == kRecordAttribute) {
    const Bytes attribute = body.Take(record.Reader().Skip(sizeof(uint32_t)).U32());
    AddAttribute(attribute, body.rest());
  } else if (record.type == kRecordFeature && body.size() >= sizeof(uint64_t)) {
    const auto feature = static_cast<PerfFeature>(body.U64());
    features_[feature] = record.body.Share(body.rest());
  }
}

std::optional<PerfRecord> PerfFile::NextRecord() {
  auto record = records_.Next();
  if (record && is_pipe()) ReadPipeHeader(*record);
  return record;
}

SharedBytes PerfFile::Feature(PerfFeature feature) const {
  const auto found = features_.find(feature);
  return found == features_.end() ? SharedBytes() : found->second;
}

const PerfFile::Attribute& PerfFile::AttributeOf(const PerfRecord& record) const {
  if (attributes_.empty()) throw Error("it describes no event. Record again");
  const Attribute& first = attributes_.front();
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
