#include "calls/timeline.h"

#include <algorithm>

namespace etmprof {

bool Timeline::OnChain(const Thread& thread) {
  const Track track{thread.recording, thread.id,
                    thread.id == Fragment::kNoThread ? thread.stream : 0};
  track_ = numbers_.try_emplace(track, tracks.size()).first->second;
  if (track_ == tracks.size()) tracks.push_back(track);
  ends_.resize(tracks.size());
  // Counts start afresh in each chain, which then goes on where the thread's last one ended.
  chain_start_ = axis_ == kNanoseconds ? 0 : ends_[track_];
  return true;
}

uint64_t Timeline::Position(ThreadClock& clock) {
  return ends_[track_] = std::max(ends_[track_], chain_start_ + clock.Interpolated(axis_));
}

void Timeline::OnEnter(FunctionId function, bool is_seen, ThreadClock& clock) {
  while (groups_.size() <= function) groups_.push_back(group_of_(groups_.size()));
  running_.push_back({Position(clock), groups_[function], is_seen});
}

void Timeline::OnLeave(FunctionId function, Exit exit, ThreadClock& clock) {
  const auto [start, group, is_seen] = running_.back();
  running_.pop_back();
  if (group && !running_.empty() && running_.back().group == group) return;
  const uint64_t length = Position(clock) - start;
  // Only on an axis of time does an interrupt have a length of its own.
  if (function == CalledFunctions::kInterrupt && axis_ != kNanoseconds) return;
  if (length < least_length_) {
    ++folded_calls;
    return;
  }
  slices.push_back({start, length, ++serial_, function, track_, !is_seen || exit == Exit::kCut});
  if (slices.size() == 2 * kMostCalls) KeepLongest();
}

void Timeline::OnGap(ThreadClock& clock) {
  if (gaps.size() < kMostGaps) {
    gaps.push_back({Position(clock), track_});
  } else {
    ++unmarked_gaps;
  }
}

// No call goes while a callee of it stays.
void Timeline::KeepLongest() {
  if (slices.size() <= kMostCalls) return;
  std::ranges::nth_element(
      slices, slices.begin() + kMostCalls - 1, std::greater(),
      [](const Slice& slice) { return std::pair(slice.length, slice.serial); });
  folded_calls += slices.size() - kMostCalls;
  slices.resize(kMostCalls);
  least_length_ = slices.back().length;
}

void Timeline::Finish() {
  KeepLongest();
  // What ran before its thread's first timestamp has no time. It is drawn at that timestamp.
  std::vector<uint64_t> firsts = ends_;
  std::map<uint32_t, uint64_t> origins;  // By recording.
  for (const Slice& slice : slices) {
    const uint64_t first = slice.start || axis_ != kNanoseconds ? slice.start : slice.length;
    if (first || axis_ != kNanoseconds) firsts[slice.track] = std::min(firsts[slice.track], first);
  }
  for (size_t i = 0; i < tracks.size(); ++i) {
    uint64_t& origin = origins.try_emplace(tracks[i].recording, UINT64_MAX).first->second;
    if (firsts[i] || axis_ != kNanoseconds) origin = std::min(origin, firsts[i]);
  }
  const auto shifted = [&](uint64_t position, uint32_t track) {
    const uint64_t origin = origins[tracks[track].recording];
    return std::max({position, firsts[track], origin}) - origin;
  };
  for (Slice& slice : slices) {
    const uint64_t end = shifted(slice.start + slice.length, slice.track);
    slice.start = shifted(slice.start, slice.track);
    slice.length = end - slice.start;
  }
  for (Gap& gap : gaps) gap.at = shifted(gap.at, gap.track);
  std::ranges::sort(slices, {}, [](const Slice& slice) {
    return std::tuple(slice.track, slice.start, ~slice.length, ~slice.serial);
  });
}

}  // namespace etmprof
