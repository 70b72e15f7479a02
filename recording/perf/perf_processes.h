#pragma once

#include <functional>

#include "recording/perf/kernel_mappings.h"
#include "recording/recording.h"

namespace etmprof {

// Which processes' trace to leave out.
struct ProcessFilter {
  bool exclude_recorder = false;
  std::function<bool(std::string_view name)> excludes_name;  // May be null.

  // For an input that has lost track of processes.
  void RequireNone() const {
    if (exclude_recorder || excludes_name) {
      throw Error(
          "it does not say which process ran what, so none can be excluded. Filter the recording "
          "that it was made from, or drop the flag");
    }
  }
};

// Turns the records about processes and their mappings into a recording's address spaces.
class PerfProcesses {
 public:
  PerfProcesses(const PerfFile& file, const ProcessFilter& filter, KernelMappings& kernel,
                Recording& recording);

  static bool Handles(uint32_t record_type);
  // Any other record that it handles can change what is known of earlier trace.
  static bool IsSwitch(uint32_t record_type) {
    return record_type == PERF_RECORD_SWITCH || record_type == PERF_RECORD_SWITCH_CPU_WIDE;
  }

  // In time order.
  void Apply(const PerfRecord& record, const SampleId& id, Time time);

  // One entry of the build-id table. Must come before the mappings that it is for.
  void AddBuildId(const PerfRecord& entry);

 private:
  void ApplyName(const PerfRecord& record, Time time);
  void ApplyMapping(const PerfRecord& record, Time time);
  void ApplyKernelSymbol(const PerfRecord& record, Time time);
  // False if the table has several for its path.
  bool TakeListedId(SectionLabel& label);
  Owner OwnerOf(SectionLabel label, RuntimeAddress first, RuntimeAddress last, uint64_t offset);

  const PerfFile& file_;
  const ProcessFilter& filter_;
  KernelMappings& kernel_;
  Recording& recording_;
  std::map<std::string, std::set<std::string>, std::less<>> build_ids_;  // By path.
  std::set<std::string> ambiguous_paths_;
  std::optional<uint32_t> recorder_pid_;
  bool has_seen_exec_ = false;
};

}  // namespace etmprof
