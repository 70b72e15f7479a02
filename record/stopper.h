#pragma once

#include <csignal>
#include <map>

#include "record/process.h"

namespace etmprof {

// While it exists, the first interrupt goes to the recorder. A second one ends us as usual,
// unless the recorder may be killed: then that comes first.
class Stopper {
 public:
  struct Options {
    bool is_supervised = false;    // By supervise.sh.
    bool takes_snapshots = false;  // At SIGUSR2.
    bool may_be_killed = false;    // Nothing is lost by that, and it may ignore an interrupt.
    double seconds = 0;            // After which it interrupts the recorder itself, unless 0.
  };

  Stopper(const Process& recorder, Options options);
  Stopper(const Stopper&) = delete;
  ~Stopper();

  static void Stop();
  static bool HasStopped();

 private:
  std::map<int, struct sigaction> actions_before_ = {{SIGINT, {}}, {SIGTERM, {}}, {SIGALRM, {}}};
};

}  // namespace etmprof
