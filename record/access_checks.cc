#include <algorithm>
#include <bit>

#include "record/doctor.h"

namespace etmprof {
namespace {

constexpr uint64_t kUsualTrace = 4096;  // KiB: what perf gives root.

}  // namespace

bool Doctor::HasCapability(int bit) const {
  const auto digits = survey_.Find("status", R"(CapEff:\s*([0-9a-f]{1,16}))");
  return digits ? std::stoull(*digits, nullptr, 16) >> bit & 1
                : survey_.Find("status", R"(Uid:\s*\d+\s+(0)\b)").has_value();
}

bool Doctor::IsPrivileged() const {
  constexpr int kSysAdmin = 21, kPerfmon = 38;
  return HasCapability(kSysAdmin) || HasCapability(kPerfmon);
}

// As perf_mmap() in kernel/events/core.c counts it.
std::optional<Doctor::Buffers> Doctor::LockableBuffers() const {
  constexpr int kIpcLock = 14;
  constexpr uint64_t kUsualRecords = 512, kLeastTrace = 64;
  const auto allowance = survey_.Number(kSettings + "perf_event_mlock_kb");
  const auto limit = survey_.Find("limits", R"(memory\s+(\d{1,18}|unlimited)\s)");
  const size_t cpus = diagnosis_.source == Source::kSpe
                          ? CpusIn(survey_.Text("sys/devices/system/cpu/online")).size()
                          : cpus_.size();
  if (!IsPerf() || !allowance || !limit || cpus == 0 ||
      survey_.Number(kSettings + "perf_event_paranoid").value_or(2) < 0)
    return std::nullopt;
  // By default the allowance is those records and one page, which each buffer has for its header.
  const uint64_t page = *allowance == kUsualRecords + 64 ? 64 : 16;
  const uint64_t room = HasCapability(kIpcLock) || limit == "unlimited"
                            ? UINT32_MAX
                            : *allowance + std::stoull(*limit) / 1024 / cpus;
  if (IsPrivileged() && room >= page + kUsualRecords + kUsualTrace) return std::nullopt;
  const uint64_t records = kUsualRecords / 2;
  return Buffers{records, std::clamp(std::bit_floor(room - std::min(room, page + records)),
                                     kLeastTrace, kUsualTrace)};
}

// simpleperf enters a profileable app's context, and lifts perf_event_paranoid by itself.
Finding Doctor::AndroidPermission() const {
  const std::string evidence =
      fmt::format("This user is not root; security.perf_harden is '{}', and SELinux is {}",
                  survey_.Text("perf_harden"),
                  survey_.Number("sys/fs/selinux/enforce") == 1 ? "enforcing" : "not enforcing");
  if (scope_.kernel || scope_.system_wide || (scope_.app.empty() && !diagnosis_.has_trbe)) {
    return {kBlocked, "On Android, SELinux and BPF policy leave this trace to root", evidence,
            "Root",
            "Run `adb root`, which needs a userdebug or eng build, or trace one app with --app"};
  }
  return {kNote, "Without root, only a profileable app can be traced, where the vendor allows it",
          evidence, "You",
          "Use --app PACKAGE, with <profileable android:shell=\"true\"/> in the app's manifest"};
}

Finding Doctor::Permission() const {
  const bool is_privileged = IsPrivileged();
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
  if (!is_privileged && diagnosis_.is_android && survey_.Has("status")) return AndroidPermission();
  if (const auto buffers = LockableBuffers(); buffers && (is_privileged || level <= most)) {
    if (buffers->trace == kUsualTrace)
      return Ok("This user may open the event, with whole buffers");
    return {kNote, fmt::format("This user may lock trace buffers of only {} KiB", buffers->trace),
            "It lacks CAP_IPC_LOCK, and " + Setting(kSettings + "perf_event_mlock_kb"), "Root",
            "Grant CAP_IPC_LOCK, raise `ulimit -l`, or: sysctl kernel.perf_event_paranoid=-1"};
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

Finding Doctor::Flushing() const {
  if (diagnosis_.has_trbe) return Ok("A TRBE hands over its trace when it is full");
  if (!IsPerf() || !survey_.Has("machine") || !diagnosis_.flush_flag.empty())
    return Ok("The sink hands over its trace only when the event is stopped");
  return {kNote, "This perf cannot empty the sink, and keeps one buffer of a busy CPU",
          "`perf record -h` lacks --control or --buildid-mmap", "You", "Use perf 5.12 or later"};
}

}  // namespace etmprof
