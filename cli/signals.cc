#include "cli/signals.h"

#include <fmt/format.h>
#include <llvm/Support/ErrorHandling.h>
#include <unistd.h>

#include <csignal>
#include <string_view>

#include "io/printable.h"

namespace etmprof {
namespace {

// Neither allocates nor locks.
[[noreturn]] void FailAtOnce(std::string_view message) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(1);
}

// Inputs are mapped, and reading what was cut off one raises this. No output is open by then.
void OnBusError(int) {
  FailAtOnce(
      "error: a file was cut short, or its disk failed, while it was being read. Wait until it is "
      "whole, and run the command again.\n");
}

// LLVM is built without exceptions, and would abort.
void OnLlvmError(void*, const char* reason, bool) {
  FailAtOnce(fmt::format("error: LLVM gave up on a binary: {}. Leave it out with --binary.\n",
                         Printable(reason)));
}

}  // namespace

void FailForMemory() {
  FailAtOnce(
      "error: out of memory. Use a smaller -j, choose binaries with --binary, or raise the limit "
      "(ulimit -v).\n");
}

void HandleSignals() {
  // A closed pipe and a file past its size limit then fail the write, as a full disk does.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, OnBusError);
  llvm::install_fatal_error_handler(OnLlvmError);
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { FailForMemory(); });
}

}  // namespace etmprof
