#include "calls/thread_clock.h"

#include <algorithm>
#include <utility>

namespace etmprof {

Cost Moment::Since(const Moment& earlier) const {
  Cost cost{};
  for (const Unit unit : kUnits)
    cost[unit] = KnowsCostSince(earlier, unit) ? at[unit] - earlier.at[unit] : 0;
  return cost;
}

uint64_t ThreadClock::Marks::Take() {
  const uint64_t step = next.step;
  last_place = next.place;
  next.Next();
  return step;
}

uint64_t ThreadClock::Marks::BlurAt(uint64_t place) const {
  if (place == last_place) return 0;
  return next.place == TimeMarks::Reader::kEnd ? last_step : next.step;
}

void ThreadClock::StartChain() {
  timestamps_ = cycles_ = Marks();
  now_ = {};
  order_ = 0;
  interrupts_.clear();
  follows_pause_ = true;
}

void ThreadClock::StartFragment(const Link& link, uint64_t rank) {
  atoms_ = TimeMarks::Reader::kEnd - 1;
  CatchUp();
  const Fragment& fragment = *link.fragment;
  journal_.ReadMarks(fragment, bytes_);
  timestamps_ = {TimeMarks::Reader(Bytes(bytes_).first(fragment.timestamp_bytes)), 0,
                 timestamps_.last_step};
  cycles_ = {TimeMarks::Reader(Bytes(bytes_).subspan(fragment.timestamp_bytes)), 0,
             cycles_.last_step};
  atoms_ = fragment_time_ = 0;
  if (link.is_doubtful) {
    follows_pause_ = true;
    now_.at[kNanoseconds] = 0;
    // A trace unit gives the time soon after it starts. Any later one does not date this start.
    if (constexpr uint64_t kSoon = 32; timestamps_.next.place <= kSoon) TakeTimestamp();
  }
  const uint64_t time = now_.at[kNanoseconds] ? now_.at[kNanoseconds] : timestamps_.next.step;
  order_ = std::max(order_, journal_.timing().has_timestamps ? time : rank);
}

void ThreadClock::TakeTimestamp() {
  fragment_time_ += timestamps_.Take();
  uint64_t& time = now_.at[kNanoseconds];
  if (time && fragment_time_ > time) timestamps_.last_step = fragment_time_ - time;
  time = std::max(time, fragment_time_);
}

void ThreadClock::CatchUp() {
  while (timestamps_.next.place <= atoms_) TakeTimestamp();
  while (cycles_.next.place <= atoms_) {
    const uint64_t step = cycles_.Take();
    if (std::exchange(follows_pause_, false)) continue;  // It takes in what was not traced.
    now_.unknown_cycle_counts += !step;
    if (step) now_.at[kCycles] += cycles_.last_step = step - 1;
  }
}

const Moment& ThreadClock::Now() {
  CatchUp();
  now_.blur[kCycles] = cycles_.BlurAt(atoms_);
  // A fragment's first step is from 0.
  now_.blur[kNanoseconds] = fragment_time_ ? timestamps_.BlurAt(atoms_) : timestamps_.last_step;
  return now_;
}

// Timestamps after the exception's own are those of whatever ran next.
void ThreadClock::BeginInterrupt() {
  while (timestamps_.next.place < atoms_) TakeTimestamp();
  if (timestamps_.next.place == atoms_) TakeTimestamp();
  const uint64_t time = now_.at[kNanoseconds];
  interrupts_.push_back(Now());
  interrupts_.back().at[kNanoseconds] = time;
}

void ThreadClock::EndInterrupt() {
  const Moment& start = interrupts_.back();
  const Cost cost = Now().Since(start);
  for (const Unit unit : kUnits) now_.interrupted[unit] = start.interrupted[unit] + cost[unit];
  interrupts_.pop_back();
}

uint64_t ThreadClock::Interpolated(Unit unit) {
  if (unit == kInstructions) return now_.at[unit];
  CatchUp();
  const Marks& marks = unit == kCycles ? cycles_ : timestamps_;
  uint64_t step = marks.next.step;
  if (unit == kCycles) {
    step = follows_pause_ || !step ? 0 : step - 1;
  } else if (!now_.at[unit]) {
    return step;
  } else {
    step = std::max(fragment_time_ + step, now_.at[unit]) - now_.at[unit];
  }
  if (!step || atoms_ <= marks.last_place) return now_.at[unit];
  return now_.at[unit] + static_cast<uint64_t>(__uint128_t{step} * (atoms_ - marks.last_place) /
                                               (marks.next.place - marks.last_place));
}

uint64_t ThreadClock::Order() {
  CatchUp();
  return order_ = std::max(order_, now_.at[kNanoseconds]);
}

}  // namespace etmprof
