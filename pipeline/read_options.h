// Turns a request into what the stages take.
#pragma once

#include "pipeline/observer.h"
#include "pipeline/read_input.h"
#include "pipeline/request.h"

namespace etmprof {

BinaryFinder::Options SearchOptions(const Request& request, const Observer& observer);
ProcessFilter ProcessFilterOf(const Request& request);
std::optional<BareTrace> BareTraceOf(const Request& request);

}  // namespace etmprof
