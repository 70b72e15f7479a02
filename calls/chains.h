// Puts each thread's fragments in order, and says which of them go on from which.
// docs/architecture.md gives the rules.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "calls/journal.h"

namespace etmprof {

struct Link {
  const Fragment* fragment;
  // Trace may have been lost unnoticed since the link before, so later returns must bear it out.
  bool is_doubtful = false;
  uint64_t stream = 0;
};

// Fragments that one thread ran one after another.
using Chain = std::vector<Link>;

// Their order depends on the trace alone.
std::vector<Chain> ChainsOf(const Journal& journal);

// Those of all threads, by their timestamps if they all have one, and else by their buffers.
std::vector<const Fragment*> FragmentsInOrder(const Journal& journal);

}  // namespace etmprof
