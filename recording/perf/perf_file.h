// The perf.data container, as Linux perf and simpleperf write it: attributes, feature sections and
// a sequence of records. It knows nothing of trace.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "recording/perf/perf_record_stream.h"

namespace etmprof {

enum class PerfFeature {
  kBuildIds = 2,
  kArchitecture = 6,
  kCpuDescription = 8,
  kFiles = 128,
  kMetaInfo = 129,
  kFiles2 = 132,
  kEtmBranchList = 133,
  kInitialMap = 134,
};

// Who wrote a record, and when, as far as the recording says.
struct SampleId {
  std::optional<uint32_t> tid;
  std::optional<uint32_t> cpu;
  uint64_t nanoseconds = 0;
};

bool IsPerfFile(Bytes start);

class PerfFile {
 public:
  // With a field that is newer than some of the kernel's headers.
  struct Attribute : perf_event_attr {
    uint64_t config3 = 0;
  };

  explicit PerfFile(InputFile input);

  // In a pipe, attributes and features become known as records go by.
  std::optional<PerfRecord> NextRecord();

  bool is_pipe() const { return is_pipe_; }
  // Of its records, as its header has it. 0 in a pipe, and until the recorder has finished.
  uint64_t announced_size() const { return announced_size_; }
  bool is_cut() const { return unfinished_ || records_.broke_off(); }
  const std::vector<Attribute>& attributes() const { return attributes_; }
  // Empty if the file lacks it.
  SharedBytes Feature(PerfFeature feature) const;
  // The records once more. Not for a pipe.
  PerfRecords Reread() const { return PerfRecords(InputFile(data_)); }

  // For the kernel's records. Samples have these fields elsewhere, and give only the attribute.
  const Attribute& AttributeOf(const PerfRecord& record) const;
  SampleId SampleIdOf(const PerfRecord& record) const;

 private:
  void ReadSections(const SharedBytes& file);
  void ReadPipeHeader(const PerfRecord& record);
  void AddAttribute(Bytes attribute, Bytes ids);

  std::vector<Attribute> attributes_;
  std::map<uint64_t, size_t> attribute_by_id_;
  std::map<PerfFeature, SharedBytes> features_;
  SharedBytes data_;
  PerfRecords records_{InputFile({})};
  uint64_t announced_size_ = 0;
  bool is_pipe_ = false;
  bool unfinished_ = false;
};

}  // namespace etmprof
