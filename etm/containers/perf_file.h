// The perf.data container, as Linux perf and simpleperf write it: attributes, feature sections and
// a sequence of records. This undoes compression and splitting, and knows nothing of trace.
#pragma once

#include <linux/perf_event.h>

#include <map>
#include <optional>
#include <vector>

#include "io/byte_reader.h"
#include "io/compression.h"
#include "io/input_file.h"

namespace etmprof {

// The record types that recorders add to the kernel's.
enum RecorderRecordType : uint32_t {
  kRecordHardwareId = 21,  // The kernel's own, but newer than some of its headers.
  kRecordAttribute = 64,
  kRecordTracingData = 66,
  kRecordBuildId = 67,
  kRecordFinishedRound = 68,
  kRecordAuxtraceInfo = 70,
  kRecordAuxtrace = 71,
  kRecordTimeConversion = 79,
  kRecordFeature = 80,
  kRecordCompressed = 81,
  kRecordCompressed2 = 83,
  kRecordFirstOfSimpleperf = 32769,
  kRecordKernelSymbols = 32769,
  kRecordSplit = 32772,
  kRecordSplitEnd = 32773,
};

enum class PerfFeature {
  kBuildIds = 2,
  kArchitecture = 6,
  kFiles = 128,
  kMetaInfo = 129,
  kFiles2 = 132,
  kEtmBranchList = 133,
  kInitialMap = 134,
};

struct PerfRecord {
  uint32_t type = 0;
  uint16_t misc = 0;
  SharedBytes body;
  SharedBytes trace;  // What follows an AUXTRACE record.

  ByteReader Reader() const { return {body.view, "a record"}; }
};

// Who wrote a record, and when, as far as the recording says.
struct SampleId {
  std::optional<uint32_t> tid;
  std::optional<uint32_t> cpu;
  uint64_t nanoseconds = 0;
};

bool IsPerfFile(Bytes start);

// The records in one section of a file, or in a pipe.
class PerfRecords {
 public:
  explicit PerfRecords(InputFile input) : input_(std::move(input)) {}

  std::optional<PerfRecord> Next();

  // Whether the records stopped short, at a cut or at damage.
  bool broke_off() const { return broke_off_; }
  bool is_compressed() const { return inflater_.has_value(); }

 private:
  static std::optional<PerfRecord> ReadFrom(InputFile& input);
  std::optional<PerfRecord> NextInflated();
  void Inflate(const PerfRecord& compressed);
  void ReadTrailingData(PerfRecord& record);

  InputFile input_;
  std::optional<Inflater> inflater_;
  InputFile inflated_{{}};
  bool broke_off_ = false;
};

class PerfFile {
 public:
  explicit PerfFile(InputFile input);

  // In a pipe, attributes and features become known as records go by.
  std::optional<PerfRecord> NextRecord();

  bool is_pipe() const { return is_pipe_; }
  bool is_cut() const { return unfinished_ || records_.broke_off(); }
  bool is_compressed() const { return records_.is_compressed(); }
  const std::vector<perf_event_attr>& attributes() const { return attributes_; }
  // Empty if the file lacks it.
  SharedBytes Feature(PerfFeature feature) const;
  // The records once more. Not for a pipe.
  PerfRecords Reread() const { return PerfRecords(InputFile(data_)); }

  // For the kernel's records. Samples have these fields elsewhere, and give only the attribute.
  const perf_event_attr& AttributeOf(const PerfRecord& record) const;
  SampleId SampleIdOf(const PerfRecord& record) const;

 private:
  void ReadSections(const SharedBytes& file);
  void AddAttribute(Bytes attribute, Bytes ids);

  std::vector<perf_event_attr> attributes_;
  std::map<uint64_t, size_t> attribute_by_id_;
  std::map<PerfFeature, SharedBytes> features_;
  SharedBytes data_;
  PerfRecords records_{InputFile({})};
  bool is_pipe_ = false;
  bool unfinished_ = false;
};

}  // namespace etmprof
