#include "cli/signals.h"

#include <unistd.h>

#include <csignal>
#include <string_view>

namespace etmprof {
namespace {

// Inputs are mapped, and reading what was cut off one raises this. No output is open by then.
void OnBusError(int) {
  constexpr std::string_view kMessage =
      "error: a file was cut short, or its disk failed, while it was being read. Wait until it is "
      "whole, and run the command again.\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

}  // namespace

void HandleSignals() {
  // A closed pipe and a file past its size limit then fail the write, as a full disk does.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, OnBusError);
}

}  // namespace etmprof
