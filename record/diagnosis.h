#pragma once

#include "record/survey.h"

namespace etmprof {

enum class Recorder { kPerf, kSimpleperf };
enum class Source { kEtm, kSpe };

// What is to be recorded. More of it takes more permission.
struct Scope {
  bool kernel = false;
  bool system_wide = false;
  std::string app;                   // An Android package.
  std::optional<Recorder> recorder;  // By default, the platform's own.
  std::optional<Source> source;      // By default ETM, where the device has it.
};

// One link of the chain from the kernel's options to the recorder.
struct Finding {
  enum class Status { kOk, kNote, kBlocked };

  Status status;
  std::string summary;
  std::string evidence;
  std::string who;  // These two are empty when all is well.
  std::string fix;
  std::string link;
};

struct Diagnosis {
  std::vector<Finding> findings;  // Up to the first that blocks.
  Words capabilities;

  // How to record.
  Source source = Source::kEtm;
  Words spe_events;  // The names of its PMUs: one for each kind of CPU.
  Recorder recorder = Recorder::kPerf;
  bool is_android = false;
  std::string sink_term;     // Of perf's event. Empty where the kernel chooses.
  std::string buffer_sizes;  // For perf's -m. Empty where its own choice serves.
  int timestamp_term = 1;    // The value that turns them on in perf's event.
  bool has_trbe = false;
  bool maps_have_build_ids = false;
  bool can_compress = false;
  std::string flush_flag;  // The recorder's way to empty the sink. Empty if it has none.
  std::optional<size_t> address_ranges;

  const Finding* blocker() const {
    return findings.back().status == Finding::Status::kBlocked ? &findings.back() : nullptr;
  }
};

Diagnosis Diagnose(const Survey& survey, const Scope& scope);

}  // namespace etmprof
