#pragma once

#include <fmt/format.h>

#include <set>

#include "record/diagnosis.h"
#include "record/trace_hardware.h"

namespace etmprof {

// The checks behind Diagnose(), one for each link of the chain.
class Doctor {
 public:
  Doctor(const Survey& survey, const Scope& scope)
      : survey_(survey), scope_(scope), cpus_(TracedCpus(survey)) {}

  Diagnosis Run();

 private:
  using enum Finding::Status;
  static inline const std::string kSettings = "proc/sys/kernel/";

  void ChooseHowToRecord();

  // Whether the machine can trace: hardware_checks.cc.
  Finding Machine() const;
  Finding Kernel() const;
  Finding TraceUnits() const;
  Finding Registers() const;
  Finding EveryCpu() const;
  Finding Authentication() const;
  Finding Sink() const;
  Finding Timestamps() const;
  Finding Firmware() const;
  std::string Enabling(const Words& options, const char* modules) const;
  bool IsOldUnit(int cpu) const;

  // Whether this user can record it: access_checks.cc.
  Finding Permission() const;
  Finding AndroidPermission() const;
  Finding KernelAddresses() const;
  Finding RecorderProgram() const;
  Finding Flushing() const;
  bool HasCapability(int bit) const;
  bool IsPrivileged() const;
  // In KiB, for each CPU. None if no limit on locked memory is known to be in the way.
  struct Buffers {
    uint64_t records, trace;
  };
  std::optional<Buffers> LockableBuffers() const;

  static Finding Ok(std::string summary) { return {kOk, std::move(summary)}; }
  std::string Setting(const std::string& path) const {
    return fmt::format("/{} is {}", path, survey_.Text(path));
  }
  Words Sinks(const char* pattern) const { return survey_.Entries(kEtmSource + "/sinks", pattern); }
  bool IsPerf() const { return diagnosis_.recorder == Recorder::kPerf; }
  std::string RecorderName() const { return IsPerf() ? "perf" : "simpleperf"; }

  const Survey& survey_;
  const Scope& scope_;
  const std::set<int> cpus_;
  Diagnosis diagnosis_;
};

}  // namespace etmprof
