// Three failures end a process unless it sees to them: a mapped file that is cut short (SIGBUS), a
// write past the limit on a file's size or into a closed pipe (SIGXFSZ, SIGPIPE), and a fatal error
// in LLVM. This makes exceptions of them, for the program and the library alike.
#pragma once

#include <csignal>
#include <cstddef>
#include <filesystem>

namespace etmprof {

// For the thread that makes it, and the threads that it then starts.
class ProcessGuard {
 public:
  ProcessGuard();
  ~ProcessGuard();
  ProcessGuard(const ProcessGuard&) = delete;

  // What was cut off a file reads as zeros, so no result may be used before this has passed. It is
  // also the true cause of any other error.
  void RequireNoFileWasCut() const;

 private:
  sigset_t blocked_before_{};
  size_t cuts_before_ = 0;
};

void WatchMapping(const void* start, size_t size, const std::filesystem::path& path);
void ForgetMapping(const void* start);

}  // namespace etmprof
