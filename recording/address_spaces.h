#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <mutex>

#include "recording/layout.h"
#include "recording/process_code.h"
#include "recording/timeline.h"

namespace etmprof {

struct ThreadId {
  uint32_t pid;
  uint32_t tid;
};

// The history of a recording's processes and their code.
//
// The reader reports events in time order. Safe to use from several threads.
class AddressSpaces {
 public:
  static constexpr uint32_t kKernelPid = UINT32_MAX;

  void NoteThread(ThreadId thread, Time time);
  void Fork(ThreadId child, uint32_t parent_pid, Time time);
  // `traced_before` is false if the process's earlier program is known to have left no trace.
  void Exec(ThreadId thread, Time time, bool traced_before);
  void Exit(ThreadId thread, Time time);
  void SetExcluded(uint32_t pid, bool excluded);
  void Schedule(uint32_t cpu, uint32_t tid, Time time);

  // Each replaces the code that was there. No record announces munmap, so this is how code goes.
  void MapCode(uint32_t pid, const Region& region, Time time);
  void MapData(uint32_t pid, RuntimeAddress first, RuntimeAddress last, Time time);
  // Memory with no file. Where it is a copy of a binary's code, it counts as that code.
  void MapAnonymous(uint32_t pid, RuntimeAddress first, RuntimeAddress last, bool is_code,
                    Time time);

  // The image's recorded size may take in its modules, which are kKernelPid's code.
  void MapKernel(const Region& image);

  // All the code, the kernel's too, that any of the threads could have run during the window.
  Layout LayoutOf(const std::vector<uint32_t>& tids, TimeWindow window) const;
  std::vector<uint32_t> AllThreads() const;
  // The threads known to have had the CPU during the window.
  std::vector<uint32_t> ThreadsOn(uint32_t cpu, TimeWindow window) const;

  // For a pipe, which has no end. Forget() drops the oldest history, but none after `limit`. Trace
  // that turns out to need what is forgotten is ambiguous.
  bool RemembersMuch() const;
  void Forget(Time limit);

 private:
  // The time that a thread id spent in one process.
  struct Membership {
    std::shared_ptr<ProcessCode> process;
    TimeWindow life;
    Time exited = kEndOfTime;
  };
  // A mapping of that thread's process ended, or its membership did.
  struct Ended {
    Time time;
    uint32_t tid;
  };
  struct Turn {
    Time since;
    uint32_t tid;
  };

  // By value, since Join() can move the history that holds it.
  std::shared_ptr<ProcessCode> ProcessOf(uint32_t pid, Time time);
  void Join(uint32_t tid, const std::shared_ptr<ProcessCode>& process, Time time);
  void Unmap(ProcessCode& process, RuntimeAddress first, RuntimeAddress last, Time time);
  void AddProcessesOf(uint32_t tid, TimeWindow window, Layout::Processes& processes) const;
  void ForgetThread(uint32_t tid, Time until);
  Time& ForgottenUntil(uint32_t tid);

  mutable std::mutex mutex_;
  Region kernel_image_ = kNothing;
  absl::flat_hash_map<uint32_t, std::vector<Membership>> threads_;
  absl::flat_hash_map<uint32_t, std::vector<Turn>> schedules_;
  size_t memberships_ = 0, copied_mappings_ = 0, most_turns_ = 0;
  std::deque<Ended> endings_;
  std::vector<Time> forgotten_until_;  // By the low bits of a thread id.
};

}  // namespace etmprof
