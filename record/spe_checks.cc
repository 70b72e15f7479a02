// Whether a machine can sample with Arm SPE. The conditions are those of arm_spe_pmu_device_probe()
// in Linux's drivers/perf/arm_spe_pmu.c.

#include <fmt/format.h>

#include "record/doctor.h"

namespace etmprof {
namespace {

// Firmware describes SPE as a platform device, whether or not its driver then takes it.
Words DescribedSpe(const Survey& survey) {
  return survey.Entries("sys/bus/platform/devices", R"(\bspe\b)");
}

}  // namespace

bool Doctor::ShowsSpe() const {
  return !diagnosis_.spe_events.empty() || !DescribedSpe(survey_).empty();
}

Finding Doctor::SpeMachine() const {
  if (ShowsSpe()) return Ok("It has SPE");
  if (const auto machine = UnfitMachine()) {
    return {kBlocked, IsArm() ? "This virtual machine is given no SPE" : "Only Arm CPUs have SPE",
            "The machine is " + *machine, "The maker of the machine",
            "Record on bare Arm hardware, such as a cloud's metal instance"};
  }
  return {kBlocked, "The CPU has no SPE, or its firmware does not describe it",
          "/sys/bus/platform/devices has no device for it", "The firmware's vendor",
          "Turn statistical profiling on in the firmware's settings, if it is there"};
}

Finding Doctor::SpeDriver() const {
  const Words& events = diagnosis_.spe_events;
  if (events.size() == 1) return Ok(events[0] + " is registered");
  if (!events.empty()) {
    return {kNote, "Each kind of CPU has its own SPE, and an old perf records only the first",
            fmt::format("/{} has {}", kEventSources, fmt::join(events, ", ")), "You",
            "Use perf 6.13 or later"};
  }
  const std::string evidence = fmt::format("/{} has no arm_spe_0", kEventSources);
  if (!survey_.Has("sys/bus/platform/drivers/arm_spe_pmu")) {
    return {
        kBlocked, "SPE's driver is not loaded", evidence, "You, as root",
        "Run `modprobe arm_spe_pmu`. Ubuntu has it in linux-modules-extra. Without that module, "
        "build the kernel with CONFIG_ARM_SPE_PMU"};
  }
  if (!survey_.Find("proc/cmdline", R"(\b(kpti=(?:off|0|no?)|mitigations=off)\b)")) {
    return {kBlocked,
            "SPE's driver did not start, most likely since the kernel's page tables are isolated",
            evidence + ", and /proc/cmdline has no kpti=off", "Root",
            "See whether `dmesg` has \"profiling buffer inaccessible\". If so, boot with kpti=off. "
            "That weakens the kernel's defences, so ask whoever is in charge of the machine's "
            "security"};
  }
  return {kBlocked, "SPE's driver is loaded, but did not start", evidence, "The firmware's vendor",
          "`dmesg | grep -i spe` gives the cause, such as a buffer that a hypervisor owns"};
}

Finding Doctor::SpeRecorder() const {
  if (IsPerf()) return RecorderProgram();
  return {kBlocked, "etmprof records SPE only with Linux perf", "", "You",
          "Leave out --app and --recorder"};
}

Finding Doctor::SpeThreads() const {
  constexpr const char* kUnnamed =
      "Samples do not say which thread ran, so that is worked out from their times";
  if (survey_.Has("config") && !survey_.Find("config", "(CONFIG_PID_IN_CONTEXTIDR=y)")) {
    return {kNote, kUnnamed, "The kernel lacks CONFIG_PID_IN_CONTEXTIDR",
            "Whoever configures the kernel",
            "If samples are lost as ambiguous_sample, build the kernel with it"};
  }
  if (IsPrivileged()) return Ok("Samples say which thread ran, if the kernel lets them");
  return {kNote, kUnnamed, "This user lacks CAP_PERFMON", "Root",
          "If samples are lost as ambiguous_sample, record as root"};
}

}  // namespace etmprof
