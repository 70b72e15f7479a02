#include "etm/spaces/address_spaces.h"

#include <set>

#include "io/error.h"

namespace etmprof {

void AddressSpaces::Join(uint32_t tid, Process& process, Time time) {
  constexpr size_t kMostThreads = 4 << 20;
  if (threads_.size() > kMostThreads || processes_.size() > kMostThreads)
    throw Error("its threads pass the limit of 4 million. Make shorter recordings");
  std::vector<Membership>& history = threads_[tid];
  if (history.empty()) {
    history.push_back({&process});
  } else if (history.back().process != &process) {
    history.back().life.until = std::min(time, history.back().exited);
    history.push_back({&process, {.since = time}});
  }
}

AddressSpaces::Process& AddressSpaces::ProcessOf(uint32_t pid, Time time) {
  const std::vector<Membership>& history = threads_[pid];
  if (!history.empty() && history.back().process->pid == pid) return *history.back().process;
  Process& process = processes_.emplace_back(Process{pid});
  Join(pid, process, time);
  return process;
}

void AddressSpaces::NoteThread(ThreadId thread, Time time) {
  const std::scoped_lock lock(mutex_);
  Join(thread.tid, ProcessOf(thread.pid, time), time);
}

void AddressSpaces::Fork(ThreadId child, uint32_t parent_pid, Time time) {
  const std::scoped_lock lock(mutex_);
  Process& parent = ProcessOf(parent_pid, time);
  if (child.pid == parent_pid) {
    Join(child.tid, parent, time);
    return;
  }
  Process& copy = processes_.emplace_back(Process{child.pid, parent.excluded, parent.live});
  if (!parent.changes.empty()) copy.changes = {parent.changes.back()};
  Join(child.pid, copy, time);
  Join(child.tid, copy, time);
}

void AddressSpaces::Exec(ThreadId thread, Time time, bool traced_before) {
  const std::scoped_lock lock(mutex_);
  if (!traced_before) threads_.erase(thread.pid);
  Join(thread.pid, processes_.emplace_back(Process{thread.pid}), time);
}

// The thread keeps its process until its id is used again: it runs on in the kernel after this.
void AddressSpaces::Exit(ThreadId thread, Time time) {
  const std::scoped_lock lock(mutex_);
  std::vector<Membership>& history = threads_[thread.tid];
  if (!history.empty()) history.back().exited = time;
}

void AddressSpaces::SetExcluded(uint32_t pid, bool excluded) {
  const std::scoped_lock lock(mutex_);
  Process& process = ProcessOf(pid, {});
  process.excluded = excluded;
  ++process.revision;
}

void AddressSpaces::Schedule(uint32_t cpu, uint32_t tid, Time time) {
  const std::scoped_lock lock(mutex_);
  auto& schedule = schedules_[cpu];
  if (schedule.empty() || schedule.back().second != tid) schedule.emplace_back(time, tid);
}

void AddressSpaces::Unmap(Process& process, RuntimeAddress first, RuntimeAddress last, Time time) {
  if (process.live.use_count() > 1) {
    constexpr size_t kMostCopied = 10'000'000;
    copied_mappings_ += process.live->size();
    if (copied_mappings_ > kMostCopied)
      throw Error("its processes' mappings pass the limit of 10 million. Make shorter recordings");
    process.live = std::make_shared<Mappings>(*process.live);
  }
  Mappings& live = *process.live;
  auto next = live.upper_bound(first);
  if (next != live.begin() && std::prev(next)->second.region.last >= first) --next;
  while (next != live.end() && next->first <= last) {
    const Mapping old = next->second;
    next = live.erase(next);
    const auto part = [&](RuntimeAddress from, RuntimeAddress to) {
      return Mapping{{from, to, old.region.owner}, old.life};
    };
    if (old.region.first < first) {
      live[old.region.first] = part(old.region.first, {first.value - 1});
    }
    if (old.region.last > last) live[last + 1] = part(last + 1, old.region.last);
    process.dead.push_back(
        part(std::max(first, old.region.first), std::min(last, old.region.last)));
    process.dead.back().life.until = time;
    process.changes.push_back(time);
    ++process.revision;
  }
}

void AddressSpaces::MapCode(uint32_t pid, const Region& region, Time time) {
  const std::scoped_lock lock(mutex_);
  Process& process = ProcessOf(pid, time);
  Unmap(process, region.first, region.last, time);
  // Until some code has gone, an address has had one owner at most, so its date does not matter.
  // That also places trace whose mapping comes later in a file without times.
  const bool dated = !process.dead.empty();
  (*process.live)[region.first] = {region, {.since = dated ? time : Time()}};
  if (dated) process.changes.push_back(time);
  ++process.revision;
}

void AddressSpaces::MapData(uint32_t pid, RuntimeAddress first, RuntimeAddress last, Time time) {
  const std::scoped_lock lock(mutex_);
  Unmap(ProcessOf(pid, time), first, last, time);
}

void AddressSpaces::MapKernel(const Region& image) {
  const std::scoped_lock lock(mutex_);
  kernel_image_ = image;
  layouts_.clear();
}

std::shared_ptr<const Layout> AddressSpaces::LayoutOf(const std::vector<uint32_t>& tids,
                                                      TimeWindow window) const {
  const std::scoped_lock lock(mutex_);
  std::set<const Process*> processes;
  const auto add_processes_of = [&](uint32_t tid) {
    const auto history = threads_.find(tid);
    if (history == threads_.end()) return;
    for (const Membership& membership : history->second) {
      if (membership.life.Meets(window)) processes.insert(membership.process);
    }
  };
  std::ranges::for_each(tids, add_processes_of);
  // An excluded process's time in the kernel is excluded with it.
  const bool all_excluded =
      !processes.empty() && std::ranges::all_of(processes, &Process::excluded);
  if (all_excluded) return std::make_shared<Layout>(std::vector<Region>{{{0}, {UINT64_MAX}}});
  add_processes_of(kKernelPid);

  LayoutKey key;
  for (const Process* process : processes) {
    const std::vector<Time>& changes = process->changes;
    key.emplace_back(process, process->revision,
                     std::ranges::upper_bound(changes, window.since) - changes.begin(),
                     std::ranges::lower_bound(changes, window.until) - changes.begin());
  }
  constexpr size_t kMostCachedLayouts = 1024, kMostCachedMappings = 1 << 20;
  if (layouts_.size() >= kMostCachedLayouts || cached_mappings_ > kMostCachedMappings) {
    layouts_.clear();
    cached_mappings_ = 0;
  }
  std::shared_ptr<const Layout>& layout = layouts_[key];
  if (layout) return layout;

  std::vector<Region> candidates;
  for (const Process* process : processes) {
    const auto consider = [&](const Mapping& mapping) {
      if (!mapping.life.Meets(window)) return;
      candidates.push_back(mapping.region);
      if (process->excluded) candidates.back().owner = {};
    };
    for (const auto& entry : *process->live) consider(entry.second);
    std::ranges::for_each(process->dead, consider);
  }
  cached_mappings_ += candidates.size();
  return layout = std::make_shared<Layout>(candidates, kernel_image_);
}

std::vector<uint32_t> AddressSpaces::ThreadsOn(uint32_t cpu, TimeWindow window) const {
  const std::scoped_lock lock(mutex_);
  const auto found = schedules_.find(cpu);
  if (found == schedules_.end()) return {};
  const auto& schedule = found->second;
  auto turn =
      std::ranges::upper_bound(schedule, window.since, {}, &std::pair<Time, uint32_t>::first);
  if (turn != schedule.begin()) --turn;
  std::set<uint32_t> tids;
  for (; turn != schedule.end() && turn->first < window.until; ++turn) tids.insert(turn->second);
  return {tids.begin(), tids.end()};
}

}  // namespace etmprof
