#pragma once

#include "etm/flow/locator.h"
#include "etm/flow/tally.h"

namespace etmprof {

// The second engine: the oracle in tests, and the decoder for what the fast one declines.
void DecodeWithOpenCsd(const Job& job, Tally& tally);

}  // namespace etmprof
