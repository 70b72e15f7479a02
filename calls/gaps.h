#pragma once

#include <vector>

#include "calls/journal.h"

namespace etmprof {

// When whole stretches of a buffer were lost. Any thread may have run in those, so its fragments
// from before and after are not one run, even on another CPU and at the same address.
class Gaps {
 public:
  explicit Gaps(const Journal& journal);

  // Whether one may lie between the start of a fragment, and the end of a later piece.
  bool MayLieBetween(const PieceOrder& piece, const Fragment& fragment,
                     const PieceOrder& later) const;

 private:
  struct Gap {
    uint64_t since, until;
    // Where a buffer has wrapped, its trace says more nearly when the gap ended.
    const PieceOrder* piece = nullptr;
    uint64_t time = 0, place_in_buffer = 0;
    uint64_t latest_until = 0;  // Of this one and those before it.

    bool EndsBefore(const PieceOrder& other, const Fragment& fragment) const;
  };

  std::vector<Gap> gaps_;  // By `since`.
};

}  // namespace etmprof
