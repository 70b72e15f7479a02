// What a list remembers of the recordings in it, so that none is added twice.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "branchlist/opening.h"
#include "branchlist/weights.h"
#include "io/digest.h"
#include "store/held_part.h"

namespace etmprof {

struct HeldRecording {
  uint64_t id;      // From the digest of its bytes.
  Opening opening;  // By which a cut copy of it is known.
  uint32_t group;
};
using HeldRecordings = std::vector<HeldRecording>;  // By id.

inline uint64_t RecordingIdOf(const Digest& digest) { return digest.words[0]; }

// How much ageing has left of a recording since it was last seen, as a fraction of 2^32.
class Freshness {
 public:
  static constexpr uint32_t kNew = UINT32_MAX;

  Freshness() = default;
  explicit Freshness(uint32_t fraction) : fraction_(fraction) {}

  uint32_t fraction() const { return fraction_; }
  bool IsForgotten() const { return fraction_ < kNew / 1'000'000; }
  void Age(Weight weight) {
    if (weight < Weight())
      fraction_ = __uint128_t{fraction_} * weight.numerator / weight.denominator;
  }

  auto operator<=>(const Freshness&) const = default;

 private:
  uint32_t fraction_ = kNew;
};

struct Holdings {
  // What many recordings have in common, such as those of one day.
  struct Group {
    HeldPart part;
    Freshness freshness;
    bool is_cut = false;  // They were cut short, and the list can no longer take them out.

    auto operator<=>(const Group&) const = default;
  };

  std::vector<Group> groups;
  std::shared_ptr<const HeldRecordings> recordings = std::make_shared<HeldRecordings>();
  bool is_normalized = false;

  // For one of a folder's lists: what they all have in common, and the key of its own build.
  uint64_t folder_id = 0;
  std::string build_key;
  bool leaves_recordings_out = false;  // Of its file, since the list with the totals has them.

  // Those of one recording, or of a list that does not say what it holds.
  static Holdings Of(uint64_t id, Opening opening = {}) {
    return {{Group()}, std::make_shared<HeldRecordings>(1, HeldRecording{id, opening, 0})};
  }
};

}  // namespace etmprof
