#include "recording/address_spaces.h"

#include <algorithm>
#include <set>

#include "io/error.h"
#include "recording/copied_code.h"

namespace etmprof {
namespace {

// Forgetting leaves so many endings, and so many turns of each CPU.
constexpr size_t kRemembered = 1 << 14;
constexpr uint32_t kForgottenThread = AddressSpaces::kKernelPid - 1;

const std::shared_ptr<ProcessCode>& ForgottenProcess() {
  static const auto kForgotten = std::make_shared<ProcessCode>(kForgottenThread, kEndOfTime);
  return kForgotten;
}

}  // namespace

void AddressSpaces::Join(uint32_t tid, const std::shared_ptr<ProcessCode>& process, Time time) {
  std::vector<Membership>& history = threads_[tid];
  if (history.empty() && !forgotten_until_.empty() && ForgottenUntil(tid) != Time()) {
    history.push_back({ForgottenProcess(), {}, ForgottenUntil(tid)});
    ++memberships_;
  }
  if (history.empty()) {
    history.push_back({process});
  } else if (history.back().process != process) {
    history.back().life.until = std::min(time, history.back().exited);
    if (history.back().process != ForgottenProcess()) endings_.push_back({time, tid});
    history.push_back({process, {.since = time}});
  } else {
    return;
  }
  constexpr size_t kMostMemberships = 8'000'000;
  if (++memberships_ > kMostMemberships) {
    throw Error("its threads and programs pass the limit of 8 million. Make shorter recordings");
  }
}

std::shared_ptr<ProcessCode> AddressSpaces::ProcessOf(uint32_t pid, Time time) {
  const std::vector<Membership>& history = threads_[pid];
  if (!history.empty() && history.back().process->pid == pid &&
      history.back().process != ForgottenProcess())
    return history.back().process;
  auto process = std::make_shared<ProcessCode>(pid);
  Join(pid, process, time);
  return process;
}

void AddressSpaces::NoteThread(ThreadId thread, Time time) {
  const std::scoped_lock lock(mutex_);
  Join(thread.tid, ProcessOf(thread.pid, time), time);
}

void AddressSpaces::Fork(ThreadId child, uint32_t parent_pid, Time time) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<ProcessCode> process = ProcessOf(parent_pid, time);
  if (child.pid != parent_pid) {
    process = process->Fork(child.pid);
    Join(child.pid, process, time);
  }
  Join(child.tid, process, time);
}

void AddressSpaces::Exec(ThreadId thread, Time time, bool traced_before) {
  const std::scoped_lock lock(mutex_);
  if (!traced_before) threads_.erase(thread.pid);
  Join(thread.pid, std::make_shared<ProcessCode>(thread.pid), time);
}

// The thread keeps its process until its id is used again: it runs on in the kernel after this.
void AddressSpaces::Exit(ThreadId thread, Time time) {
  const std::scoped_lock lock(mutex_);
  const auto history = threads_.find(thread.tid);
  if (history == threads_.end()) return;
  history->second.back().exited = time;
  endings_.push_back({time, thread.tid});
}

void AddressSpaces::SetExcluded(uint32_t pid, bool excluded) {
  const std::scoped_lock lock(mutex_);
  ProcessOf(pid, {})->is_excluded = excluded;
}

void AddressSpaces::Schedule(uint32_t cpu, uint32_t tid, Time time) {
  const std::scoped_lock lock(mutex_);
  auto& schedule = schedules_[cpu];
  if (schedule.empty() || schedule.back().tid != tid) schedule.push_back({time, tid});
  most_turns_ = std::max(most_turns_, schedule.size());
}

void AddressSpaces::Unmap(ProcessCode& process, RuntimeAddress first, RuntimeAddress last,
                          Time time) {
  constexpr size_t kMostCopied = 10'000'000;
  copied_mappings_ += process.shared_mappings();
  if (copied_mappings_ > kMostCopied)
    throw Error("its processes' mappings pass the limit of 10 million. Make shorter recordings");
  if (process.Unmap(first, last, time)) endings_.push_back({time, process.pid});
}

void AddressSpaces::MapCode(uint32_t pid, const Region& region, Time time) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<ProcessCode> process = ProcessOf(pid, time);
  const Region* old = process->LastOverlapping(region.first, region.last);
  if (old && old->first == region.first && old->last == region.last && old->owner == region.owner)
    return;
  Unmap(*process, region.first, region.last, time);
  process->Map(region, time);
  // The recorder lists mappings in the order of their addresses.
  const RuntimeAddress before{region.first.value - 1};
  if (const Region* neighbour = process->LastOverlapping(before, before)) {
    if (const auto owner = OwnerOfCopy(region, *neighbour)) {
      process->CorrectOwner(region.first, *owner);
    } else if (const auto other = OwnerOfCopy(*neighbour, region)) {
      process->CorrectOwner(neighbour->first, *other);
    }
  }
}

void AddressSpaces::MapAnonymous(uint32_t pid, RuntimeAddress first, RuntimeAddress last,
                                 bool is_code, Time time) {
  if (const std::scoped_lock lock(mutex_); ReplacesWithCopy(*ProcessOf(pid, time), first, last))
    return;
  if (is_code) return MapCode(pid, {first, last, {.loss = Loss::kNoFile}}, time);
  MapData(pid, first, last, time);
}

void AddressSpaces::MapData(uint32_t pid, RuntimeAddress first, RuntimeAddress last, Time time) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<ProcessCode> process = ProcessOf(pid, time);
  if (process->LastOverlapping(first, last)) Unmap(*process, first, last, time);
}

void AddressSpaces::MapKernel(const Region& image) {
  const std::scoped_lock lock(mutex_);
  kernel_image_ = image;
}

void AddressSpaces::AddProcessesOf(uint32_t tid, TimeWindow window,
                                   Layout::Processes& processes) const {
  if (tid == kForgottenThread) return processes.push_back(ForgottenProcess());
  const auto found = threads_.find(tid);
  if (found == threads_.end()) {
    if (!forgotten_until_.empty() && window.since < forgotten_until_[tid % forgotten_until_.size()])
      processes.push_back(ForgottenProcess());
    return;
  }
  const std::vector<Membership>& history = found->second;
  auto membership = std::ranges::upper_bound(history, window.since, {},
                                             [](const Membership& m) { return m.life.until; });
  const auto end = std::partition_point(
      membership, history.end(), [&](const Membership& m) { return m.life.since < window.until; });
  // Each lookup asks them all. With so many, only timestamps could tell which one ran.
  constexpr ptrdiff_t kMostPrograms = 256;
  if (end - membership > kMostPrograms) return processes.push_back(ForgottenProcess());
  for (; membership != end; ++membership) processes.push_back(membership->process);
}

Layout AddressSpaces::LayoutOf(const std::vector<uint32_t>& tids, TimeWindow window) const {
  const std::scoped_lock lock(mutex_);
  Layout::Processes processes;
  for (const uint32_t tid : tids) AddProcessesOf(tid, window, processes);
  // An excluded process's time in the kernel is excluded with it.
  if (!processes.empty() && std::ranges::all_of(processes, &ProcessCode::is_excluded))
    return Layout(Owner());
  AddProcessesOf(kKernelPid, window, processes);
  std::ranges::sort(processes);
  processes.erase(std::unique(processes.begin(), processes.end()), processes.end());
  return {std::move(processes), window, kernel_image_, mutex_};
}

std::vector<uint32_t> AddressSpaces::AllThreads() const {
  const std::scoped_lock lock(mutex_);
  std::vector<uint32_t> tids;
  tids.reserve(threads_.size());
  for (const auto& entry : threads_) tids.push_back(entry.first);
  return tids;
}

std::vector<uint32_t> AddressSpaces::ThreadsOn(uint32_t cpu, TimeWindow window) const {
  const std::scoped_lock lock(mutex_);
  const auto found = schedules_.find(cpu);
  if (found == schedules_.end()) return {};
  const auto& schedule = found->second;
  auto turn = std::ranges::upper_bound(schedule, window.since, {}, &Turn::since);
  if (turn != schedule.begin()) --turn;
  std::set<uint32_t> tids;
  for (; turn != schedule.end() && turn->since < window.until; ++turn) tids.insert(turn->tid);
  return {tids.begin(), tids.end()};
}

bool AddressSpaces::RemembersMuch() const {
  const std::scoped_lock lock(mutex_);
  return std::max(endings_.size(), most_turns_) > kRemembered + kRemembered / 4;
}

Time& AddressSpaces::ForgottenUntil(uint32_t tid) {
  constexpr size_t kSlots = 1 << 16;
  forgotten_until_.resize(kSlots);
  return forgotten_until_[tid % kSlots];
}

void AddressSpaces::ForgetThread(uint32_t tid, Time until) {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return;
  std::vector<Membership>& history = found->second;
  auto kept =
      std::ranges::find_if(history, [&](const Membership& m) { return m.life.until > until; });
  const bool has_gone = kept == history.end() - 1 && kept->exited <= until;
  // A process is found by its first thread, which so must outlast the others.
  const bool leads_others = has_gone && kept->process->pid == tid && kept->process.use_count() > 1;
  if (has_gone && !leads_others) ++kept;
  if (kept != history.end() && kept->process->pid == tid && kept->process != ForgottenProcess())
    kept->process->ForgetUntil(until);
  if (kept == history.begin()) return;

  const Time last_ending = std::min(std::prev(kept)->life.until, std::prev(kept)->exited);
  const uint32_t pid = std::prev(kept)->process->pid;
  for (auto gone = history.begin(); gone != kept; ++gone) {
    const std::shared_ptr<ProcessCode> process = std::exchange(gone->process, ForgottenProcess());
    if (process.use_count() == 1) copied_mappings_ -= process->copied_mappings();
  }
  if (kept == history.end()) {
    memberships_ -= history.size();
    threads_.erase(found);
    ForgottenUntil(tid) = std::max(ForgottenUntil(tid), last_ending);
    if (pid != tid) ForgetThread(pid, until);
  } else {
    memberships_ -= kept - history.begin() - 1;
    history.front().life.until = last_ending;
    history.erase(history.begin() + 1, kept);
  }
}

void AddressSpaces::Forget(Time limit) {
  const std::scoped_lock lock(mutex_);
  std::set<uint32_t> tids;
  Time until;
  for (; endings_.size() > kRemembered && endings_.front().time < limit; endings_.pop_front()) {
    tids.insert(endings_.front().tid);
    until = std::max(until, endings_.front().time);
  }
  for (const uint32_t tid : tids) ForgetThread(tid, until);

  most_turns_ = 0;
  for (auto& [cpu, turns] : schedules_) {
    if (turns.size() > kRemembered) {
      const auto kept = std::ranges::lower_bound(turns.begin(), turns.end() - kRemembered, limit,
                                                 {}, &Turn::since);
      if (kept - turns.begin() > 2) {
        turns.front() = {{}, kForgottenThread};
        turns.erase(turns.begin() + 1, kept - 1);
      }
    }
    most_turns_ = std::max(most_turns_, turns.size());
  }
}

}  // namespace etmprof
