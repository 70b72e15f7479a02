#include "device/live_recording.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>

namespace etmprof {
namespace {

// No signal crosses adb or ssh. So a line on standard input, or its end, interrupts the recorder.
constexpr const char* kStoppable =
    R"(exec 3<&0; (read -r _ <&3; kill -INT $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-)";

std::atomic<int> remote_input = -1;
std::atomic<pid_t> local_recorder = 0;

void StopRecorder(int, siginfo_t* cause, void*) {
  if (remote_input >= 0 && write(remote_input, "\n", 1) == 1) return;
  // The terminal's own Ctrl-C has reached it already.
  if (local_recorder && (!cause || cause->si_code != SI_KERNEL)) kill(local_recorder, SIGINT);
}

// While it exists, the first interrupt goes to the recorder. A second one ends us as usual.
class Stopper {
 public:
  Stopper(const Process& recorder, bool is_remote) {
    remote_input = is_remote ? recorder.input() : -1;
    local_recorder = is_remote ? 0 : recorder.id();
    struct sigaction action{};
    action.sa_sigaction = StopRecorder;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_RESETHAND;
    for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  }
  ~Stopper() {
    remote_input = -1;
    local_recorder = 0;
  }
};

void ReadFrom(const Process& source, const Words& keep, const std::function<void()>& read) {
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
    StopRecorder(0, nullptr, nullptr);
    last.DiscardOutput();
    throw;
  }
}

}  // namespace

RecordingPlan::RecordingPlan(const Device& device, const Diagnosis& diagnosis,
                             const RecordOptions& options, const std::string& raw_file)
    : is_remote(device.is_remote()) {
  std::string file = "-";
  if (diagnosis.recorder == Recorder::kSimpleperf) {
    std::random_device random;
    file = fmt::format("{}/etmprof-{:x}{:x}.data",
                       diagnosis.is_android ? "/data/local/tmp" : "/tmp", random(), random());
    fetch = device.Running({"sh", "-c", R"(cat "$0" && rm "$0")", file});
  }
  record = recorder = RecorderCommand(diagnosis, options, file);
  if (is_remote) record.insert(record.begin(), {"sh", "-c", kStoppable, "etmprof"});
  record = device.Running(record);
  if (!raw_file.empty()) keep = {"tee", "--", raw_file};
}

int Record(const RecordingPlan& plan, const std::function<void()>& read) {
  Process recorder(plan.record, {.pipes_input = plan.is_remote,
                                 .pipes_output = plan.fetch.empty(),
                                 .ignores_interrupt = plan.is_remote});
  {
    const Stopper stopper(recorder, plan.is_remote);
    if (plan.fetch.empty()) ReadFrom(recorder, plan.keep, read);
    recorder.Wait();
  }
  if (!plan.fetch.empty())
    ReadFrom(
        Process(plan.fetch, {.pipes_input = true, .pipes_output = true, .ignores_interrupt = true}),
        plan.keep, read);
  return recorder.Wait();
}

}  // namespace etmprof
