#pragma once

#include "device/survey.h"

namespace etmprof {

enum class Recorder { kPerf, kSimpleperf };

// What is to be recorded. More of it takes more permission.
struct Scope {
  bool kernel = false;
  bool system_wide = false;
  std::optional<Recorder> recorder;  // By default, the platform's own.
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
  Recorder recorder = Recorder::kPerf;
  bool is_android = false;
  std::string sink;  // Empty where the kernel chooses.
  bool maps_have_build_ids = false;
  bool has_flush_interval = true;

  const Finding* blocker() const {
    return findings.back().status == Finding::Status::kBlocked ? &findings.back() : nullptr;
  }
};

Diagnosis Diagnose(const Survey& survey, const Scope& scope);

}  // namespace etmprof
