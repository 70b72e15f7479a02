#include "device/live_recording.h"

#include <fmt/core.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>
#include <random>

#include "io/error.h"

namespace etmprof {
namespace {

// No signal crosses adb or ssh. So a line on standard input, or its end, interrupts the recorder.
constexpr const char* kStoppable =
    R"(exec 3<&0; (read -r _ <&3; kill -INT $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-)";

std::atomic<int> remote_input = -1;
std::atomic<pid_t> local_recorder = 0;

void StopRecorder(int signal, siginfo_t* cause, void*) {
  if (remote_input >= 0 && write(remote_input, "\n", 1) == 1) return;
  // The terminal's own Ctrl-C has reached it already.
  if (local_recorder && (signal != SIGINT || cause->si_code != SI_KERNEL))
    kill(local_recorder, SIGINT);
}

// While it exists, the first interrupt goes to the recorder. A second one ends us as usual.
class Stopper {
 public:
  Stopper(const Process& recorder, const RecordingPlan& plan) {
    remote_input = plan.is_remote ? recorder.input() : -1;
    local_recorder = plan.is_remote ? 0 : recorder.id();
    struct sigaction action{};
    action.sa_sigaction = StopRecorder;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_RESETHAND;
    for (auto& [signal, before] : actions_before_) sigaction(signal, &action, &before);
    const auto microseconds = static_cast<int64_t>(std::min(plan.seconds, 1e9) * 1e6);
    const itimerval timer{.it_value = {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
  }
  ~Stopper() {
    const itimerval never{};
    setitimer(ITIMER_REAL, &never, nullptr);
    for (const auto& [signal, before] : actions_before_) sigaction(signal, &before, nullptr);
    remote_input = -1;
    local_recorder = 0;
  }

 private:
  std::map<int, struct sigaction> actions_before_ = {{SIGINT, {}}, {SIGTERM, {}}, {SIGALRM, {}}};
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
  last.DiscardOutput();
  if (copier && copier->Wait() != 0)
    throw Error("the branch list was written, but {} was not. See the message above", keep.back());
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
    fetch = device.Running({"cat", device_file = file});
    remove = device.Running({"rm", file});
  } else if (!options.command.empty()) {
    seconds = options.seconds;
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
    const Stopper stopper(recorder, plan);
    if (plan.fetch.empty()) ReadFrom(recorder, plan.keep, read);
    recorder.Wait();
  }
  if (!plan.fetch.empty()) {
    Process fetch(plan.fetch,
                  {.pipes_input = true, .pipes_output = true, .ignores_interrupt = true});
    ReadFrom(fetch, plan.keep, read);
    if (fetch.Wait() != 0)
      throw Error(
          "the recording was not copied whole, so the branch list may hold only part of it. Copy "
          "it by hand");
    Process(plan.remove, {.pipes_input = true}).Wait();
  }
  return recorder.Wait();
}

}  // namespace etmprof
