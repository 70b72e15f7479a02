#pragma once

#include <span>
#include <string>

#include "calls/latency.h"
#include "report/colours.h"
#include "report/json.h"

namespace etmprof {

// Of the named ones.
std::string LatencyText(std::span<const Latency> latencies, const TracedCalls& calls, size_t rows,
                        const Colours& colours);
// As docs/command-line.md describes it. A page gets all of them, with their distributions and
// trees.
Json LatencyJson(std::span<const Latency> latencies, const TracedCalls& calls, bool is_for_page);

}  // namespace etmprof
