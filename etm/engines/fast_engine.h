#pragma once

#include "etm/engines/locator.h"
#include "etm/engines/tally.h"

namespace etmprof {

// The part of a piece that the fast engine leaves to OpenCSD, and why.
struct Declined {
  const char* feature;
  Piece rest;
};

std::optional<Declined> DecodeFast(const Job& job, Tally& tally);

}  // namespace etmprof
