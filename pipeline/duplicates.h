#pragma once

#include <absl/container/flat_hash_set.h>

#include <mutex>
#include <optional>
#include <set>

#include "pipeline/input.h"
#include "pipeline/request.h"
#include "store/stored_list.h"

namespace etmprof {

// Tells what an input has that the sum has already, or that --skip-digests names.
class Duplicates {
 public:
  // What an input is, as far as that is known before it is read.
  struct Identity {
    std::optional<Holdings> holdings;  // Absent for a pipe, and for what cannot be opened.
    std::optional<Digest> digest;      // A list that names its recordings needs none.
    bool has_cuts = false;
  };

  struct Verdict {
    Overlap with_sum, with_skipped;

    bool IsWhole() const { return with_sum.IsWhole() || with_skipped.IsWhole(); }
    bool IsHeld(const SectionLabel& label) const {
      return with_sum.IsHeld(label) || with_skipped.IsHeld(label);
    }
    bool AreTotalsHeld() const { return with_sum.AreTotalsHeld() || with_skipped.AreTotalsHeld(); }
  };

  explicit Duplicates(const Request& request);

  // These are for one thread.
  Identity IdentityOf(Input& input);
  bool IsSkipped(Input& input, Identity& identity) const;
  // Notes that an input is about to be read. False if the verdict on it depends on one that is
  // being read, and may yet fail: then wait for those, call NoneIsBeingRead(), and ask again.
  bool StartReading(const Holdings& holdings);
  void NoneIsBeingRead() { being_read_.clear(); }

  // These are safe to call from several.
  Verdict VerdictOn(const Holdings& holdings, bool may_be_skipped);
  void Remember(const Holdings& holdings);

  // While no input is being read.
  RecordingIndex& held() { return held_; }

 private:
  void ReadDigests(const std::string& file);

  const bool keeps_duplicates_;
  FolderMemory folders_;
  std::set<Digest> skipped_digests_;
  RecordingIndex skipped_;
  absl::flat_hash_set<uint64_t> being_read_;
  uint64_t folder_being_read_ = 0;
  std::mutex mutex_;
  RecordingIndex held_;
};

}  // namespace etmprof
