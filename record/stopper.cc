#include "record/stopper.h"

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace etmprof {

namespace {

std::atomic<int> supervisor_input = -1;
std::atomic<pid_t> local_recorder = 0;
std::atomic<bool> has_stopped = false;

bool TellSupervisor(std::string_view line) {
  return supervisor_input >= 0 && write(supervisor_input, line.data(), line.size()) > 0;
}

void StopRecorder(int signal, siginfo_t* cause, void*) {
  if (TellSupervisor("\n")) return;
  // The terminal's own Ctrl-C has reached it already.
  if (local_recorder && (signal != SIGINT || cause->si_code != SI_KERNEL))
    kill(local_recorder, SIGINT);
}

void StopOrKillRecorder(int signal, siginfo_t* cause, void*) {
  constexpr unsigned kSecondsToEnd = 3;
  if (has_stopped.exchange(true)) {
    if (local_recorder) kill(local_recorder, SIGKILL);
    std::signal(SIGINT, SIG_DFL);
    std::signal(SIGTERM, SIG_DFL);
    return;
  }
  StopRecorder(signal, cause, nullptr);
  if (signal != SIGINT) alarm(kSecondsToEnd);  // Nobody is there to press Ctrl-C again.
}

void TakeSnapshot(int) {
  if (!TellSupervisor("snapshot\n") && local_recorder) kill(local_recorder, SIGUSR2);
}

}  // namespace

Stopper::Stopper(const Process& recorder, Options options) {
  supervisor_input = options.is_supervised ? recorder.input() : -1;
  local_recorder = options.is_supervised ? 0 : recorder.id();
  if (options.takes_snapshots) std::signal(SIGUSR2, TakeSnapshot);
  struct sigaction action{};
  action.sa_sigaction = options.may_be_killed ? StopOrKillRecorder : StopRecorder;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  if (!options.may_be_killed) action.sa_flags |= SA_RESETHAND;
  for (auto& [signal, before] : actions_before_) sigaction(signal, &action, &before);
  const auto microseconds = static_cast<int64_t>(std::min(options.seconds, 1e9) * 1e6);
  const itimerval timer{.it_value = {microseconds / 1000000, microseconds % 1000000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

Stopper::~Stopper() {
  const itimerval never{};
  setitimer(ITIMER_REAL, &never, nullptr);
  for (const auto& [signal, before] : actions_before_) sigaction(signal, &before, nullptr);
  supervisor_input = -1;
  local_recorder = 0;
}

bool Stopper::HasStopped() { return has_stopped; }

void Stopper::Stop() { StopRecorder(0, nullptr, nullptr); }

}  // namespace etmprof
