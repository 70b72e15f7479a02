#pragma once

#include "etm/engines/locator.h"
#include "etm/engines/tally.h"

namespace etmprof {

// The second engine: the oracle in tests, and the decoder for what the fast one declines.
void DecodeWithOpenCsd(const Job& job, Tally& tally);

}  // namespace etmprof
