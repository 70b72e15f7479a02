#include "record/live_recording.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "io/error.h"
#include "record/stopper.h"

namespace etmprof {
namespace {

constexpr const char* kSupervisor =
#include "record/supervise.sh.inc"
    ;

void ReadFrom(const Process& source, const RecordingPlan& plan, const std::function<void()>& read) {
  const Words& keep = plan.keep;
  std::optional<Process> copier;
  if (!keep.empty())
    copier.emplace(keep,
                   Process::Streams{
                       .pipes_output = true, .input = source.output(), .ignores_interrupt = true});
  const Process& last = copier ? *copier : source;
  dup2(last.output(), STDIN_FILENO);
  try {
    read();
  } catch (...) {
    // The recorder must finish, and the copy with it.
    Stopper::Stop();
    last.DiscardOutput();
    throw;
  }
  last.DiscardOutput();
  if (copier && copier->Wait() != 0 && plan.is_copy_wanted)
    throw Error("the branch list was written, but {} was not. See the message above", keep.back());
}

}  // namespace

RecordingPlan::RecordingPlan(const Device& device, const Diagnosis& diagnosis,
                             const RecordOptions& options, const std::string& raw_file)
    : is_remote(device.is_remote()),
      is_supervised(is_remote || SecondsBetweenFlushes(diagnosis, options) > 0),
      is_copy_wanted(!raw_file.empty()) {
  std::string file = "-";
  if (diagnosis.recorder == Recorder::kSimpleperf) {
    std::random_device random;
    file = fmt::format("{}/etmprof-{:x}{:x}.data",
                       diagnosis.is_android ? "/data/local/tmp" : "/tmp", random(), random());
    fetch = device.Running({"cat", device_file = file});
    remove = device.Running({"rm", file});
  } else if (!options.command.empty()) {
    seconds = options.seconds;
  }
  record = recorder = RecorderCommand(diagnosis, options, file);
  if (is_supervised) {
    record.insert(record.begin(), {"sh", "-c", kSupervisor, "etmprof",
                                   fmt::format("{}", SecondsBetweenFlushes(diagnosis, options))});
  }
  record = device.Running(record);
  // A recording has the kernel's addresses, so as with perf only its owner may read it.
  constexpr const char* kKeep =
      R"(umask 077; [ ! -f "$1" ] || chmod go= -- "$1"; exec tee -- "$1")";
  if (!raw_file.empty()) keep = {"sh", "-c", kKeep, "etmprof", raw_file};
}

void RecordingPlan::KeepInCaseOfFailure(const std::string& file) {
  constexpr uintmax_t kBlock = 1024;  // The largest that any shell's ulimit counts in.
  std::error_code error;
  constexpr const char* kScript =
      R"(trap '' XFSZ; ulimit -f "$1" 2>/dev/null; tee -- "$2" 2>/dev/null || )"
      R"(echo "warning: $2 has room for only the start of the recording." >&2)";
  keep = {"sh",
          "-c",
          kScript,
          "etmprof",
          std::to_string(std::filesystem::space(file, error).available / 2 / kBlock),
          file};
}

int Record(const RecordingPlan& plan, const std::function<void()>& read) {
  constexpr int kCommandsInput = 8;  // As supervise.sh has it.
  const bool has_own_group = plan.is_supervised && !plan.is_remote;
  // Another group would be stopped if it read the terminal.
  const bool shares_input = has_own_group && !isatty(STDIN_FILENO);
  Process recorder(plan.record, {.pipes_input = plan.is_supervised,
                                 .pipes_output = plan.fetch.empty(),
                                 .shares_input_as = shares_input ? kCommandsInput : -1,
                                 .ignores_interrupt = plan.is_remote,
                                 .has_own_group = has_own_group});
  {
    const Stopper stopper(recorder, {.is_supervised = plan.is_supervised,
                                     .takes_snapshots = plan.fetch.empty(),
                                     .seconds = plan.seconds});
    if (plan.fetch.empty()) ReadFrom(recorder, plan, read);
    recorder.Wait();
  }
  if (!plan.fetch.empty()) {
    Process fetch(plan.fetch,
                  {.pipes_input = true, .pipes_output = true, .ignores_interrupt = true});
    ReadFrom(fetch, plan, read);
    if (fetch.Wait() != 0)
      throw Error(
          "the recording was not copied whole, so the branch list may hold only part of it. Copy "
          "it by hand");
  }
  return recorder.Wait();
}

}  // namespace etmprof
