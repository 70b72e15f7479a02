#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "etm/spaces/layout.h"

namespace etmprof {

struct ThreadId {
  uint32_t pid;
  uint32_t tid;
};

// When a record was written. File order breaks ties, and stands in where records carry no time.
struct Time {
  uint64_t nanoseconds = 0;
  uint64_t sequence = 0;

  auto operator<=>(const Time&) const = default;
};
inline constexpr Time kEndOfTime = {UINT64_MAX, UINT64_MAX};

struct TimeWindow {
  Time since;
  Time until = kEndOfTime;

  bool Meets(const TimeWindow& other) const { return since < other.until && other.since < until; }
  bool operator==(const TimeWindow&) const = default;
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

  // The image's recorded size may take in its modules, which are kKernelPid's code.
  void MapKernel(const Region& image);

  // All the code, the kernel's too, that any of the threads could have run during the window.
  std::shared_ptr<const Layout> LayoutOf(const std::vector<uint32_t>& tids,
                                         TimeWindow window) const;

  // The threads known to have had the CPU during the window.
  std::vector<uint32_t> ThreadsOn(uint32_t cpu, TimeWindow window) const;

 private:
  struct Mapping {
    Region region;
    TimeWindow life;
  };
  using Mappings = std::map<RuntimeAddress, Mapping>;
  // One program's address space: an exec starts another.
  struct Process {
    uint32_t pid;
    bool excluded = false;
    // A fork shares this with its parent until one of them changes it.
    std::shared_ptr<Mappings> live = std::make_shared<Mappings>();
    std::vector<Mapping> dead;
    std::vector<Time> changes;  // When a mapping came or went, once any has gone.
    size_t revision = 0;
  };
  struct Membership {
    Process* process;
    TimeWindow life;
    Time exited = kEndOfTime;
  };
  // Equal keys give equal layouts: a process, its revision, and the changes that the window spans.
  using LayoutKey = std::vector<std::tuple<const Process*, size_t, size_t, size_t>>;

  Process& ProcessOf(uint32_t pid, Time time);
  void Join(uint32_t tid, Process& process, Time time);
  void Unmap(Process& process, RuntimeAddress first, RuntimeAddress last, Time time);

  mutable std::mutex mutex_;
  size_t copied_mappings_ = 0;
  Region kernel_image_ = kNothing;
  std::deque<Process> processes_;
  absl::flat_hash_map<uint32_t, std::vector<Membership>> threads_;
  absl::flat_hash_map<uint32_t, std::vector<std::pair<Time, uint32_t>>> schedules_;
  mutable std::map<LayoutKey, std::shared_ptr<const Layout>> layouts_;
  mutable size_t cached_mappings_ = 0;
};

}  // namespace etmprof
