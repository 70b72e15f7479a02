#pragma once

#include <array>
#include <vector>

#include "calls/chains.h"

namespace etmprof {

// The measures of a call, from the one that is always known to the best.
enum Unit : uint8_t { kInstructions, kCycles, kNanoseconds };
inline constexpr std::array kUnits = {kInstructions, kCycles, kNanoseconds};
inline constexpr std::array<std::string_view, 3> kUnitNames = {"instructions", "cycles",
                                                               "nanoseconds"};

using Cost = std::array<uint64_t, kUnits.size()>;

// How far a thread has come. Only the difference of two in one chain means anything.
struct Moment {
  Cost at{};           // The time is 0 if it is not known.
  Cost interrupted{};  // The part of that in the kernel, in a signal's handler, or switched out.
  Cost blur{};         // How much later it may really be, since the trace marks only some branches.
  uint64_t unknown_cycle_counts = 0;
  uint64_t unseen_paths = 0;  // In code that is not at hand, so their instructions are not counted.

  bool KnowsCostSince(const Moment& earlier, Unit unit) const {
    return unit == kCycles
               ? unknown_cycle_counts == earlier.unknown_cycle_counts
               : unit == kInstructions || (earlier.at[unit] && at[unit] >= earlier.at[unit]);
  }
  // 0 where it is not known.
  Cost Since(const Moment& earlier) const;
};

// Reads a chain's timestamps and cycle counts as the replay passes them, but only when it is asked.
class ThreadClock {
 public:
  explicit ThreadClock(const Journal& journal) : journal_(journal) {}

  void StartChain();
  // `rank` is the fragment's among those of all threads.
  void StartFragment(const Link& link, uint64_t rank);
  void Pass(uint32_t instructions, uint32_t atoms) {
    now_.at[kInstructions] += instructions;
    atoms_ += atoms;
  }
  void NoteUnseenPath() { ++now_.unseen_paths; }
  void BeginInterrupt();
  void EndInterrupt();

  const Moment& Now();
  // For drawing: what lies between two marks is shared evenly among the branches there.
  uint64_t Interpolated(Unit unit);
  // Orders the moments of one recording's threads, as well as its trace can.
  uint64_t Order();

 private:
  struct Marks {
    TimeMarks::Reader next{Bytes()};
    uint64_t last_place = 0, last_step = 0;

    uint64_t Take();
    uint64_t BlurAt(uint64_t place) const;
  };

  void TakeTimestamp();
  void CatchUp();

  const Journal& journal_;
  std::vector<uint8_t> bytes_;
  Marks timestamps_, cycles_;
  uint64_t atoms_ = 0;          // In this fragment.
  uint64_t fragment_time_ = 0;  // The sum of its timestamps' steps.
  uint64_t order_ = 0;
  bool follows_pause_ = false;  // No cycle count has come since.
  Moment now_;
  std::vector<Moment> interrupts_;  // When each that is still going on began.
};

}  // namespace etmprof
