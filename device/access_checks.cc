#include "device/doctor.h"

namespace etmprof {

bool Doctor::HasCapability(int bit) const {
  const auto digits = survey_.Find("status", R"(CapEff:\s*([0-9a-f]{1,16}))");
  return digits ? std::stoull(*digits, nullptr, 16) >> bit & 1
                : survey_.Find("status", R"(Uid:\s*\d+\s+(0)\b)").has_value();
}

Finding Doctor::Permission() const {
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
    return {
        kBlocked, "On Android, SELinux and BPF policy leave trace to root",
        fmt::format("This user is not root; security.perf_harden is '{}', and SELinux is {}",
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
  return {kNote, "This user gets trace buffers of only 128 KiB, which lose much", Setting(paranoid),
          "Root", "Record as root, or: sysctl kernel.perf_event_paranoid=-1"};
}

Finding Doctor::KernelAddresses() const {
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

Finding Doctor::RecorderProgram() const {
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
    return {kBlocked, survey_.Text(name) + " was built without support for trace, or does not run",
            IsPerf() ? "`perf version --build-options` fails, or has HAVE_AUXTRACE_SUPPORT off"
                     : "`simpleperf help record` does not mention cs-etm",
            "You", install};
  }
  const std::string machine =
      survey_.Has(kSettings + "arch") ? survey_.Text(kSettings + "arch") : survey_.Text("machine");
  if (survey_.Text(name + ".header") == "7f454c4601" &&
      (machine == "aarch64" || machine == "armv8l")) {
    return {kNote, "A 32-bit recorder on a 64-bit kernel is fit only for 32-bit programs",
            survey_.Text(name) + " is a 32-bit ELF file", "You",
            "For 64-bit programs or the kernel, use a 64-bit " + name};
  }
  return Ok(survey_.Text(name));
}

}  // namespace etmprof
