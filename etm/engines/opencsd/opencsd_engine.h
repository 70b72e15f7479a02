#pragma once

#include "etm/engines/paths/locator.h"
#include "etm/engines/paths/path_sink.h"

namespace etmprof {

// The second engine: the oracle in tests, and the decoder for what the fast one declines.
void DecodeWithOpenCsd(const Job& job, PathSink& sink);

}  // namespace etmprof
