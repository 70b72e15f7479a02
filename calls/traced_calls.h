#pragma once

#include <memory>
#include <vector>

#include "binary/finder.h"
#include "branchlist/opening.h"
#include "calls/call_listener.h"
#include "resolve/kernel/kernel_readings.h"

namespace etmprof {

class CallReplayer;

// The calls of some recordings, which can be replayed any number of times.
class TracedCalls {
 public:
  explicit TracedCalls(BinaryFinder& finder);
  ~TracedCalls();

  // Of a recording and a copy of it that was cut short, the longer stays.
  void Add(std::unique_ptr<Journal> journal, KernelReadings kernel, Opening opening, bool is_cut);
  void Replay(CallListener& listener);

  // Whether all the recordings have it.
  bool Has(Unit unit) const;
  // The least step that it makes in any of them.
  uint64_t LeastStep(Unit unit) const;
  // For the user: why a better unit is not to be had. Empty if there is none.
  std::string MissingUnits() const;
  const CalledFunctions& functions() const { return functions_; }

 private:
  struct Kept {
    std::unique_ptr<Journal> journal;
    KernelReadings kernel;
    Opening opening;
    bool is_cut;
    std::vector<Chain> chains;
  };

  BinaryFinder& finder_;
  CalledFunctions functions_;
  std::vector<Kept> recordings_;
  std::unique_ptr<CallReplayer> replayer_;
  const Kept* replayed_ = nullptr;  // The one that it is for.
};

}  // namespace etmprof
