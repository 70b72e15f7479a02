// A recording that is cut short may be half of an upload whose rest is still to come. So a list
// keeps its counts apart, and drops them when it gets a longer copy.
#pragma once

#include <map>
#include <vector>

#include "store/recording_index.h"

namespace etmprof {

struct CutRecording {
  uint64_t id;
  Opening opening;
  uint64_t size;  // Of its file.
  Freshness freshness;
  BranchList counts;
};

class CutRecordings {
 public:
  // Past this many, the oldest join the other counts for good.
  static constexpr size_t kMostKeptApart = 256;

  // Of one that is there already, this takes only the binaries that it lacks, and says if any were.
  bool Add(CutRecording cut);
  bool IsCrowded() const { return by_id_.size() >= 2 * kMostKeptApart; }

  // Drops those that `whole` or a longer one replaces. Those past the limit are moved to `whole`,
  // and it gives their counts.
  BranchList Settle(RecordingIndex& whole);
  bool WasReplaced(uint64_t id) const { return replaced_.contains(id); }

  std::vector<CutRecording> Take();

 private:
  void DropReplaced(const RecordingIndex& whole);

  std::map<uint64_t, CutRecording> by_id_;
  std::set<uint64_t> replaced_;
};

}  // namespace etmprof
