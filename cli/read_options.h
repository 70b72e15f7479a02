// Turns flags into what the libraries take.
#pragma once

#include "cli/commands.h"
#include "pipeline/read_input.h"

namespace etmprof {

BinaryFinder::Options SearchOptions(const ReadFlags& flags);
ProcessFilter ProcessFilterOf(const ReadFlags& flags);
std::optional<BareTrace> BareTraceOf(const ReadFlags& flags);

}  // namespace etmprof
