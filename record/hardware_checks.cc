#include <algorithm>

#include "record/doctor.h"

namespace etmprof {
namespace {

const std::string kDevices = "sys/bus/coresight/devices";
constexpr const char* kTraceUnit = R"(^(coresight-|\w+\.)?(etm|ete|ptm))";  // Not a modem's.

std::string Listed(const auto& items) {
  constexpr size_t kMost = 8;
  const auto end = std::next(items.begin(), std::min(items.size(), kMost));
  return items.empty() ? "nothing"
                       : fmt::format("{}{}", fmt::join(items.begin(), end, ", "),
                                     end == items.end() ? "" : ", ...");
}

}  // namespace

// How to turn some kernel options on, as far as the kernel's configuration can be seen.
std::string Doctor::Enabling(const Words& options, const char* modules) const {
  Words states;
  for (const std::string& option : options) {
    const auto value = survey_.Find("config", option + R"(=(\w))");
    states.push_back(option + (!survey_.Has("config") ? ""
                               : value                ? " (now " + *value + ")"
                                                      : " (now not set)"));
  }
  return fmt::format("Build the kernel with {}. For modules: modprobe -a {}",
                     fmt::join(states, " and "), modules);
}

namespace {

std::string ArchitectureOf(const Survey& survey) {
  const std::string arch = "proc/sys/kernel/arch";
  return survey.Text(survey.Has(arch) ? arch : survey.Has("cpuinfo") ? "cpuinfo" : "machine");
}

}  // namespace

bool Doctor::IsArm() const {
  const std::string machine = ArchitectureOf(survey_);
  return machine.empty() || machine.starts_with("aarch64") || machine.starts_with("arm") ||
         machine.starts_with("CPU architecture");
}

std::optional<std::string> Doctor::UnfitMachine() const {
  if (!IsArm()) return ArchitectureOf(survey_);
  const std::string model = "sys/class/dmi/id/product_name", hypervisor = "sys/hypervisor/type";
  const bool is_on_ec2 = survey_.Text("sys/class/dmi/id/sys_vendor") == "Amazon EC2" &&
                         !survey_.Find(model, "(metal)");
  const auto product =
      survey_.Find(model, is_on_ec2 ? "(.*)" : "(.*(?:Virtual|KVM|QEMU|Compute Engine).*)");
  return product || !survey_.Has(hypervisor) ? product : survey_.Text(hypervisor);
}

Finding Doctor::Machine() const {
  if (!survey_.Entries(kDevices).empty() || !cpus_.empty()) return Ok("It has CoreSight");
  const auto machine = UnfitMachine();
  if (!machine) return Ok("It is not known to lack ETM");
  const Words others = Alternatives(survey_);
  const bool has_stacks = std::ranges::any_of(
      others, [](const std::string& other) { return other.ends_with("branch stacks"); });
  return {kBlocked,
          IsArm() ? "A virtual machine has no ETM, and seldom SPE" : "Only Arm CPUs have ETM",
          "The machine is " + *machine, "The maker of the machine",
          fmt::format("Record on Arm hardware, here or with --adb or --ssh. {}{}",
                      others.empty() ? "This machine shows no LBR, BRBE or SPE either"
                                     : "This machine has " + Listed(others),
                      has_stacks ? "; etmprof reads branch stacks from `perf record -b`" : "")};
}

Finding Doctor::Kernel() const {
  if (survey_.Has("sys/bus/coresight") || survey_.Has(kEtmSource))
    return Ok("The CoreSight bus is there");
  return {kBlocked, "The kernel has no CoreSight support, or its modules are not loaded",
          "There is no /sys/bus/coresight", "Whoever configures the kernel",
          Enabling({"CONFIG_CORESIGHT"}, "coresight")};
}

Finding Doctor::TraceUnits() const {
  const Words units = survey_.Entries(kDevices, kTraceUnit);
  if (!units.empty() || !cpus_.empty())
    return Ok(fmt::format("{} are registered", std::max(units.size(), cpus_.size())));
  return {kBlocked,
          "There are no trace units (etm* or ete*): no driver, no description of them, or a "
          "failed probe",
          fmt::format("/{} has {}", kDevices, Listed(survey_.Entries(kDevices))),
          "The kernel's or the board's vendor",
          Enabling({"CONFIG_CORESIGHT_SOURCE_ETM4X"}, "coresight-etm4x") +
              ". The device tree or ACPI must describe each CPU's unit; `dmesg | grep -i etm` "
              "shows a failed probe"};
}

bool Doctor::IsOldUnit(int cpu) const { return survey_.Has(RegisterPath(cpu, "mgmt/etmidr")); }

Finding Doctor::Registers() const {
  Finding hidden{
      kBlocked, "The trace units did not probe, or a vendor's driver hides their registers",
      fmt::format("/{} has no cpuN links", kEtmSource), "The vendor of the kernel",
      "Use a kernel with the upstream coresight-etm4x driver, built with CONFIG_PERF_EVENTS"};
  for (const int cpu : cpus_) {
    if (IsOldUnit(cpu)) continue;
    for (const char* name : {"trcidr/trcidr0", "trcidr/trcidr1", "trcidr/trcidr2", "trcidr/trcidr4",
                             "trcidr/trcidr8", "mgmt/trcauthstatus"}) {
      if (survey_.Number(RegisterPath(cpu, name))) continue;
      hidden.evidence =
          fmt::format("/{} {}", RegisterPath(cpu, name),
                      survey_.Has(RegisterPath(cpu, name)) ? "cannot be read; root may be able to"
                                                           : "is missing");
      return hidden;
    }
  }
  if (cpus_.empty()) return hidden;
  for (const int cpu : cpus_) {
    constexpr int64_t kWholeContextId = 4;
    const std::string path = RegisterPath(cpu, "trcidr/trcidr2");
    if (IsOldUnit(cpu) || (*survey_.Number(path) >> 5 & 31) >= kWholeContextId) continue;
    return {IsPerf() ? kNote : kBlocked,
            "The trace cannot say which thread ran, which simpleperf and per-CPU recording need",
            Setting(path) + ": CIDSIZE, bits 9:5, is under 4", "You",
            "Use Linux perf, with --per-thread"};
  }
  if (!IsOldUnit(*cpus_.begin())) return Ok("perf can read them");
  return {IsPerf() ? kNote : kBlocked, "The units are ETMv3 or PTM, which only Linux perf records",
          fmt::format("/{} is there", RegisterPath(*cpus_.begin(), "mgmt/etmidr")), "You",
          "Record with a 32-bit perf, and decode with every binary under --symdir"};
}

Finding Doctor::EveryCpu() const {
  std::set<int> untraced = CpusIn(survey_.Text("sys/devices/system/cpu/online"));
  std::erase_if(untraced, [&](int cpu) { return cpus_.contains(cpu); });
  if (!untraced.empty()) {
    return {kBlocked,
            "Only some CPUs have a trace unit: the others were offline or powered down while the "
            "driver probed",
            fmt::format("/{} has no link for CPU {}", kEtmSource, Listed(untraced)), "You, as root",
            "Bring every CPU online and reload coresight-etm4x, or boot with cpuidle.off=1, or "
            "take those CPUs offline"};
  }
  const std::string offline = "sys/devices/system/cpu/offline";
  if (survey_.Text(offline).empty()) return Ok("Each online CPU has one");
  return {kNote, "Some CPUs are offline, and will not be traced", Setting(offline), "You, as root",
          "echo 1 > /sys/devices/system/cpu/cpuN/online"};
}

Finding Doctor::Authentication() const {
  constexpr int64_t kAllowed = 3;
  for (const int cpu : cpus_) {
    const std::string path = RegisterPath(cpu, "mgmt/trcauthstatus");
    if (IsOldUnit(cpu)) continue;
    const int64_t status = *survey_.Number(path);
    if ((status >> 2 & 3) == kAllowed) {
      if (IsPerf() || (status & 3) == 0) continue;
      return {kBlocked, "Trace is allowed, but simpleperf accepts only 0xc in the low four bits",
              Setting(path), "You", "Use Linux perf"};
    }
    return {kBlocked, "The bootloader or the chip's fuses forbid trace",
            Setting(path) + ": bits 3:2 do not allow non-secure non-invasive debug",
            "Often nobody: on production parts the fuses are blown for good",
            "Use a development board or an engineering unit, or ask the vendor for a bootloader "
            "that allows debug"};
  }
  return Ok("Non-secure trace is allowed");
}

Finding Doctor::Sink() const {
  const Words sinks = Sinks(IsPerf() ? "etr|trbe|smb" : "etr|trbe");
  const Words on_chip = IsPerf() ? Sinks("etf|etb") : Words();
  if (sinks.empty() && on_chip.empty()) {
    return {kBlocked, fmt::format("There is no sink that {} can use", RecorderName()),
            fmt::format("/{}/sinks has {}", kEtmSource, Listed(Sinks(""))),
            "The kernel's or the board's vendor",
            Enabling({"CONFIG_CORESIGHT_LINK_AND_SINK_TMC", "CONFIG_CORESIGHT_TRBE"},
                     "coresight-tmc coresight-funnel coresight-replicator coresight-trbe") +
                ". The board's files must describe the path to an ETR, and firmware must hand a "
                "TRBE over" +
                (diagnosis_.is_android ? ". Some phones probe it only when simpleperf asks: try "
                                         "`etmprof record --force`"
                                       : "")};
  }
  if (!survey_.Has(kEtmSource + "/format/sinkid")) {
    return {kBlocked, "The kernel is too old for a recorder to choose a sink",
            fmt::format("There is no /{}/format/sinkid", kEtmSource),
            "Whoever configures the kernel", "Use Linux 5.1 or later"};
  }
  if (!sinks.empty()) return Ok(Listed(sinks));
  return {kNote, "The only sinks are small buffers on the chip, which keep little of each turn",
          fmt::format("/{}/sinks has {}", kEtmSource, Listed(on_chip)), "You",
          "Record for longer, with a short --flush-interval"};
}

Finding Doctor::Timestamps() const {
  constexpr int64_t kVirtualCounter = 1;
  const std::string summary =
      "Timestamps can order the trace, but cannot settle `ambiguous` addresses";
  const std::string instead =
      "If trace is lost as ambiguous, record with a shorter --flush-interval";
  if (!IsPerf()) return {kNote, summary, "simpleperf does not record their clock", "You", instead};
  for (const int cpu : cpus_) {
    const std::string path = RegisterPath(cpu, "ts_source");
    if (survey_.Number(path) == kVirtualCounter) continue;
    return {kNote, summary,
            survey_.Has(path) ? Setting(path) + ", and only 1 is the kernel's clock"
                              : fmt::format("There is no /{}", path),
            "Nobody, unless the CPU has Armv8.4's trace filtering and the kernel is old", instead};
  }
  return Ok("They are on the kernel's clock");
}

Finding Doctor::Firmware() const {
  return {kNote, "Only a recording shows whether firmware lets trace through", "",
          "The firmware's vendor",
          "If all else is well and recordings stay empty, ask for firmware that enables "
          "self-hosted trace"};
}

}  // namespace etmprof
