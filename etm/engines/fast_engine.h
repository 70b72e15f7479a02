#pragma once

#include <memory>

#include "etm/engines/batch_counter.h"
#include "etm/engines/locator.h"
#include "etm/engines/tally.h"

namespace etmprof {

// The part of a piece that the fast engine leaves to OpenCSD, and why.
struct Declined {
  const char* feature;
  Piece rest;
};

// One worker's.
class FastEngine {
 public:
  explicit FastEngine(Tally& tally) : tally_(tally) {}

  std::optional<Declined> Decode(const Job& job);

 private:
  Tally& tally_;
  std::unique_ptr<BatchCounter> batches_;  // Null until some trace needs it.
};

}  // namespace etmprof
