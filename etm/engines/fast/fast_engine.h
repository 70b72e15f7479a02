#pragma once

#include <memory>

#include "etm/engines/fast/batch_counter.h"
#include "etm/engines/paths/locator.h"
#include "etm/engines/paths/path_sink.h"

namespace etmprof {

// The part of a piece that the fast engine leaves to OpenCSD, and why.
struct Declined {
  const char* feature;
  Piece rest;
};

// One worker's.
class FastEngine {
 public:
  explicit FastEngine(PathSink& sink) : sink_(sink) {}

  std::optional<Declined> Decode(const Job& job);

 private:
  PathSink& sink_;
  std::unique_ptr<BatchCounter> batches_;  // Null until some trace needs it.
};

}  // namespace etmprof
