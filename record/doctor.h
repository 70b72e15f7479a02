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

  using Links = std::initializer_list<std::pair<const char*, Finding (Doctor::*)() const>>;

  void ChooseHowToRecord();
  Diagnosis Follow(Links links);

  // Whether the machine can trace: hardware_checks.cc.
  // What the machine is, if that is no Arm CPU or a virtual one.
  std::optional<std::string> UnfitMachine() const;
  bool IsArm() const;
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

  // The same for SPE: spe_checks.cc.
  bool ShowsSpe() const;
  Finding SpeMachine() const;
  Finding SpeDriver() const;
  Finding SpeRecorder() const;
  Finding SpeThreads() const;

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
