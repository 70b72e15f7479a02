// Follows trace from the CPU to the recorder, and stops at the first thing in its way.
#include "device/diagnosis.h"

#include <fmt/format.h>

#include "device/trace_hardware.h"

namespace etmprof {
namespace {

using enum Finding::Status;

const std::string kDevices = "sys/bus/coresight/devices";
const std::string kSettings = "proc/sys/kernel/";
constexpr const char* kTraceUnit = R"(^(coresight-|\w+\.)?(etm|ete|ptm))";  // Not a modem's.

std::string Listed(const auto& items) {
  constexpr size_t kMost = 8;
  const auto end = std::next(items.begin(), std::min(items.size(), kMost));
  return items.empty() ? "nothing"
                       : fmt::format("{}{}", fmt::join(items.begin(), end, ", "),
                                     end == items.end() ? "" : ", ...");
}

class Doctor {
 public:
  Doctor(const Survey& survey, const Scope& scope)
      : survey_(survey), scope_(scope), cpus_(TracedCpus(survey)) {}

  Diagnosis Run() {
    ChooseHowToRecord();
    for (const auto& [link, check] :
         std::initializer_list<std::pair<const char*, Finding (Doctor::*)() const>>{
             {"machine", &Doctor::Machine},
             {"kernel", &Doctor::Kernel},
             {"trace units", &Doctor::TraceUnits},
             {"registers", &Doctor::Registers},
             {"every CPU", &Doctor::EveryCpu},
             {"authentication", &Doctor::Authentication},
             {"sink", &Doctor::Sink},
             {"permission", &Doctor::Permission},
             {"kernel addresses", &Doctor::KernelAddresses},
             {"recorder", &Doctor::RecorderProgram},
             {"firmware", &Doctor::Firmware}}) {
      diagnosis_.findings.emplace_back((this->*check)()).link = link;
      if (diagnosis_.blocker()) break;
    }
    return std::move(diagnosis_);
  }

 private:
  static Finding Ok(std::string summary) { return {kOk, std::move(summary)}; }
  std::string Setting(const std::string& path) const {
    return fmt::format("/{} is {}", path, survey_.Text(path));
  }
  Words Sinks(const char* pattern) const { return survey_.Entries(kEtmSource + "/sinks", pattern); }
  bool IsPerf() const { return diagnosis_.recorder == Recorder::kPerf; }
  std::string RecorderName() const { return IsPerf() ? "perf" : "simpleperf"; }

  void ChooseHowToRecord() {
    const std::string release = kSettings + "osrelease";
    diagnosis_.is_android = survey_.Has("system/build.prop") || survey_.Find(release, "(android)");
    const bool prefers_simpleperf = survey_.Has("perf") == survey_.Has("simpleperf")
                                        ? diagnosis_.is_android
                                        : survey_.Has("simpleperf");
    diagnosis_.recorder =
        scope_.recorder.value_or(prefers_simpleperf ? Recorder::kSimpleperf : Recorder::kPerf);
    // Each CPU has its own TRBE, and with several ETRs the kernel knows which is nearest.
    if (Sinks("trbe").empty() && Sinks("etr").size() == 1) diagnosis_.sink = Sinks("etr")[0];
    const bool is_before_5_12 =
        survey_.Find(release, R"(^([1-4]\.|5\.(?:\d|1[01])\b))").has_value();
    diagnosis_.maps_have_build_ids = !is_before_5_12 && survey_.Find("perf.says", "(buildid-mmap)");
    diagnosis_.has_flush_interval =
        survey_.Find("simpleperf.says", "(--etm-flush-interval)").has_value();
    diagnosis_.capabilities = Capabilities(survey_);
  }

  // How to turn some kernel options on, as far as the kernel's configuration can be seen.
  std::string Enabling(const Words& options, const char* modules) const {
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

  Finding Machine() const {
    if (!survey_.Entries(kDevices).empty() || !cpus_.empty()) return Ok("It has CoreSight");
    const std::string machine = survey_.Has(kSettings + "arch") ? survey_.Text(kSettings + "arch")
                                : survey_.Has("cpuinfo")        ? survey_.Text("cpuinfo")
                                                                : survey_.Text("machine");
    const bool is_arm = machine.empty() || machine.starts_with("aarch64") ||
                        machine.starts_with("arm") || machine.starts_with("CPU architecture");
    const std::string model = "sys/class/dmi/id/product_name";
    const bool is_on_ec2 = survey_.Text("sys/class/dmi/id/sys_vendor") == "Amazon EC2" &&
                           !survey_.Find(model, "(metal)");
    const auto product =
        survey_.Find(model, is_on_ec2 ? "(.*)" : "(.*(?:Virtual|KVM|QEMU|Compute Engine).*)");
    if (is_arm && !product && !survey_.Has("sys/hypervisor/type"))
      return Ok("It is not known to lack ETM");
    const Words others = Alternatives(survey_);
    return {
        kBlocked, is_arm ? "A virtual machine has no ETM" : "Only Arm CPUs have ETM",
        "The machine is " +
            (is_arm ? product.value_or(survey_.Text("sys/hypervisor/type")) : machine),
        "Nobody, on this machine",
        fmt::format("Record on Arm hardware, here or with --adb or --ssh. {}",
                    others.empty() ? "This machine shows no LBR, BRBE or SPE either"
                                   : "This machine has " + Listed(others) +
                                         "; etmprof reads branch stacks from `perf record -b`")};
  }

  Finding Kernel() const {
    if (survey_.Has("sys/bus/coresight") || survey_.Has(kEtmSource))
      return Ok("The CoreSight bus is there");
    return {kBlocked, "The kernel has no CoreSight support, or its modules are not loaded",
            "There is no /sys/bus/coresight", "Whoever configures the kernel",
            Enabling({"CONFIG_CORESIGHT"}, "coresight")};
  }

  Finding TraceUnits() const {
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

  bool IsOldUnit(int cpu) const { return survey_.Has(RegisterPath(cpu, "mgmt/etmidr")); }

  Finding Registers() const {
    Finding hidden{
        kBlocked, "The trace units did not probe, or a vendor's driver hides their registers",
        fmt::format("/{} has no cpuN links", kEtmSource), "The vendor of the kernel",
        "Use a kernel with the upstream coresight-etm4x driver, built with CONFIG_PERF_EVENTS"};
    for (const int cpu : cpus_) {
      if (IsOldUnit(cpu)) continue;
      for (const char* name : {"trcidr/trcidr0", "trcidr/trcidr1", "trcidr/trcidr2",
                               "trcidr/trcidr4", "trcidr/trcidr8", "mgmt/trcauthstatus"}) {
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
    return {IsPerf() ? kNote : kBlocked,
            "The units are ETMv3 or PTM, which only Linux perf records",
            fmt::format("/{} is there", RegisterPath(*cpus_.begin(), "mgmt/etmidr")), "You",
            "Record with a 32-bit perf, and decode with every binary under --symdir"};
  }

  Finding EveryCpu() const {
    std::set<int> untraced = CpusIn(survey_.Text("sys/devices/system/cpu/online"));
    std::erase_if(untraced, [&](int cpu) { return cpus_.contains(cpu); });
    if (!untraced.empty()) {
      return {kBlocked,
              "Only some CPUs have a trace unit: the others were offline or powered down while the "
              "driver probed",
              fmt::format("/{} has no link for CPU {}", kEtmSource, Listed(untraced)),
              "You, as root",
              "Bring every CPU online and reload coresight-etm4x, or boot with cpuidle.off=1, or "
              "take those CPUs offline"};
    }
    const std::string offline = "sys/devices/system/cpu/offline";
    if (survey_.Text(offline).empty()) return Ok("Each online CPU has one");
    return {kNote, "Some CPUs are offline, and will not be traced", Setting(offline),
            "You, as root", "echo 1 > /sys/devices/system/cpu/cpuN/online"};
  }

  Finding Authentication() const {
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

  Finding Sink() const {
    const Words sinks = Sinks("etr|trbe");
    if (sinks.empty()) {
      return {kBlocked, "No sink writes trace to memory (tmc_etr* or trbe*)",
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
    if (survey_.Has(kEtmSource + "/format/sinkid")) return Ok(Listed(sinks));
    return {kBlocked, "The kernel is too old for a recorder to choose a sink",
            fmt::format("There is no /{}/format/sinkid", kEtmSource),
            "Whoever configures the kernel", "Use Linux 5.1 or later"};
  }

  bool HasCapability(int bit) const {
    const auto digits = survey_.Find("status", R"(CapEff:\s*([0-9a-f]{1,16}))");
    return digits ? std::stoull(*digits, nullptr, 16) >> bit & 1
                  : survey_.Find("status", R"(Uid:\s*\d+\s+(0)\b)").has_value();
  }

  Finding Permission() const {
    constexpr int kSysAdmin = 21, kPerfmon = 38;
    const bool is_privileged = HasCapability(kSysAdmin) || HasCapability(kPerfmon);
    const std::string paranoid = kSettings + "perf_event_paranoid";
    const int64_t level = survey_.Number(paranoid).value_or(2), most = scope_.system_wide ? 0
                                                                       : scope_.kernel    ? 1
                                                                                          : 2;
    if (!is_privileged && survey_.Find("status", R"(Seccomp:\s*(2))") &&
        (survey_.Has(".dockerenv") || survey_.Has("run/.containerenv"))) {
      return {kBlocked, "The container's seccomp filter refuses perf_event_open",
              "/proc/self/status has Seccomp: 2, and neither CAP_PERFMON nor CAP_SYS_ADMIN",
              "Root, on the host",
              "Start the container with --cap-add PERFMON, or record outside it"};
    }
    if (!is_privileged && diagnosis_.is_android && survey_.Has("status")) {
      return {kBlocked, "On Android, SELinux and BPF policy leave trace to root",
              fmt::format(
                  "This user is not root; security.perf_harden is '{}', and SELinux is {}",
                  survey_.Text("perf_harden"),
                  survey_.Number("sys/fs/selinux/enforce") == 1 ? "enforcing" : "not enforcing"),
              "Root", "Run `adb root`, which needs a userdebug or eng build"};
    }
    if (is_privileged) return Ok("This user may trace anything");
    if (level > most) {
      return {kBlocked, "This user may not open the event", Setting(paranoid), "Root",
              fmt::format("Record as root, or: sysctl kernel.perf_event_paranoid={}", most)};
    }
    if (level < 0) return Ok("Any user may trace anything");
    return {kNote, "This user gets trace buffers of only 128 KiB, which lose much",
            Setting(paranoid), "Root", "Record as root, or: sysctl kernel.perf_event_paranoid=-1"};
  }

  Finding KernelAddresses() const {
    constexpr int kSyslog = 34;
    const std::string restriction = kSettings + "kptr_restrict",
                      lockdown = "sys/kernel/security/lockdown";
    const Finding::Status status = scope_.kernel ? kBlocked : kNote;
    if (survey_.Find(lockdown, R"(\[(confidentiality)\])")) {
      return {status, "The kernel is locked down, so only user space can be profiled",
              Setting(lockdown), "Whoever configures the kernel",
              "Boot with lockdown=integrity or none"};
    }
    if (survey_.Number(restriction).value_or(0) <= (HasCapability(kSyslog) ? 1 : 0))
      return Ok("They can be read");
    if (!IsPerf() && HasCapability(kSyslog)) return Ok("simpleperf unhides them while it records");
    return {status, "They all read 0, so only user space can be profiled", Setting(restriction),
            "Root", "sysctl kernel.kptr_restrict=0"};
  }

  Finding RecorderProgram() const {
    const std::string name = RecorderName(), says = name + ".says";

    const std::string install =
        IsPerf()
            ? "Install the distribution's perf (linux-perf), or build tools/perf for this machine"
            : "Push the NDK's simpleperf for this device's architecture to a folder on its PATH";
    if (!survey_.Has("machine"))
      return {kNote, "A copied tree does not show its programs", "", "You",
              "Run etmprof doctor on the device, or with --adb or --ssh"};
    if (!survey_.Has(name))
      return {kBlocked, "There is no " + name, "It is not on PATH", "You", install};
    if (IsPerf() ? !survey_.Find(says, "(version)") || survey_.Find(says, "(OFF.*AUXTRACE)")
                 : !survey_.Find(says, "(cs-etm)")) {
      return {kBlocked,
              survey_.Text(name) + " was built without support for trace, or does not run",
              IsPerf() ? "`perf version --build-options` fails, or has HAVE_AUXTRACE_SUPPORT off"
                       : "`simpleperf help record` does not mention cs-etm",
              "You", install};
    }
    const std::string machine = survey_.Has(kSettings + "arch") ? survey_.Text(kSettings + "arch")
                                                                : survey_.Text("machine");
    if (survey_.Text(name + ".header") == "7f454c4601" &&
        (machine == "aarch64" || machine == "armv8l")) {
      return {kNote, "A 32-bit recorder on a 64-bit kernel is fit only for 32-bit programs",
              survey_.Text(name) + " is a 32-bit ELF file", "You",
              "For 64-bit programs or the kernel, use a 64-bit " + name};
    }
    return Ok(survey_.Text(name));
  }

  Finding Firmware() const {
    return {kNote, "Only a recording shows whether firmware lets trace through", "",
            "The firmware's vendor",
            "If all else is well and recordings stay empty, ask for firmware that enables "
            "self-hosted trace"};
  }

  const Survey& survey_;
  const Scope& scope_;
  const std::set<int> cpus_;
  Diagnosis diagnosis_;
};

}  // namespace

Diagnosis Diagnose(const Survey& survey, const Scope& scope) { return Doctor(survey, scope).Run(); }

}  // namespace etmprof
