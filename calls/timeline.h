#pragma once

#include <functional>
#include <map>
#include <vector>

#include "calls/call_listener.h"

namespace etmprof {

// The longest calls, and the gaps, on one axis.
class Timeline : public CallListener {
 public:
  // Viewers hold a few hundred thousand events.
  static constexpr size_t kMostCalls = 200'000, kMostGaps = 20'000;

  struct Track {
    uint32_t recording;
    uint64_t thread, stream;  // The stream is 0 unless the thread is not known.

    auto operator<=>(const Track&) const = default;
  };
  struct Slice {
    uint64_t start, length;
    uint64_t serial;  // A caller's is greater than its callees'.
    FunctionId function;
    uint32_t track;
    bool is_cut;
  };
  struct Gap {
    uint64_t at;
    uint32_t track;
  };

  // `group_of` numbers the functions that are one frame when they call each other, from 1.
  Timeline(Unit axis, std::function<size_t(FunctionId)> group_of)
      : axis_(axis), group_of_(std::move(group_of)) {}

  bool OnChain(const Thread& thread) override;
  void OnEnter(FunctionId function, bool is_seen, ThreadClock& clock) override;
  void OnLeave(FunctionId function, Exit exit, ThreadClock& clock) override;
  void OnGap(ThreadClock& clock) override;
  // Puts the slices in order of track and start, with callers first, and has the axis start at 0.
  void Finish();

  std::vector<Track> tracks;
  std::vector<Slice> slices;
  std::vector<Gap> gaps;
  uint64_t folded_calls = 0, unmarked_gaps = 0;

 private:
  struct Running {
    uint64_t start;
    size_t group;
    bool is_seen;
  };

  uint64_t Position(ThreadClock& clock);
  void KeepLongest();

  const Unit axis_;
  const std::function<size_t(FunctionId)> group_of_;
  std::vector<size_t> groups_;  // By function.
  std::map<Track, uint32_t> numbers_;
  std::vector<uint64_t> ends_;  // By track.
  std::vector<Running> running_;
  uint32_t track_ = 0;
  uint64_t chain_start_ = 0, serial_ = 0, least_length_ = 0;
};

}  // namespace etmprof
