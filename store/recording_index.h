#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <map>
#include <optional>

#include "store/holdings.h"

namespace etmprof {

// Two inputs share only some of their recordings. That is the fault of neither.
class PartialOverlap : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  PartialOverlap(const std::string& input, const PartialOverlap& cause)
      : std::runtime_error(input + ": " + cause.what()), input(input) {}

  std::string input;  // The later of the two, once that is known.
};

// What an input has in common with what is held already. Counts do not say which recording they
// are from, so a binary's section must be wholly new or wholly held.
class Overlap {
 public:
  bool IsWhole() const;
  // These throw PartialOverlap if only some of its recordings are.
  bool IsHeld(const SectionLabel& label) const;
  bool AreTotalsHeld() const;

 private:
  friend class RecordingIndex;

  struct Kind {
    HeldPart offered;
    std::optional<HeldPart> held;
    size_t recordings;
  };

  bool IsHeld(const std::function<bool(const HeldPart&)>& is_in) const;

  std::vector<Kind> kinds_;
};

// The recordings of a sum in the making. The first list, which may have millions, stays as it was
// read, and the rest go into a hash table.
class RecordingIndex {
 public:
  Overlap OverlapWith(const Holdings& offered) const;
  // One that is there already gets the wider part, and is fresh again if this copy is.
  void Add(const Holdings& offered);
  void ForEach(
      const std::function<void(const HeldRecording&, const Holdings::Group&)>& visit) const;

  // Without what is forgotten. The same recordings give the same result, in whatever order.
  Holdings Finish() const;

 private:
  const HeldRecording* Find(const HeldRecording& recording) const;
  std::optional<uint32_t> GroupOf(const HeldRecording& recording) const;
  absl::flat_hash_map<uint64_t, uint32_t> GroupsOfWholeCopies(const Holdings& offered) const;
  bool IsFirstAgain(const Holdings& offered) const;
  uint32_t NumberOf(const Holdings::Group& group);

  std::shared_ptr<const HeldRecordings> first_ = std::make_shared<HeldRecordings>();
  absl::flat_hash_map<uint64_t, HeldRecording> later_;  // By id. These go before `first_`.
  std::vector<Holdings::Group> groups_;                 // Those of `first_`, then the others.
  std::map<Holdings::Group, uint32_t> later_groups_;
  std::multimap<uint64_t, HeldRecording> cut_;  // Those of groups that are, by Opening::records().
  bool is_normalized_ = false;
};

}  // namespace etmprof
