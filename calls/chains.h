// Puts each thread's fragments in order, and says which of them go on from which.
// docs/stacks.md gives the rules.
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
};

// A chain is fragments that one thread ran one after another. Their order depends on the trace
// alone.
void ForEachChain(const Journal& journal, const std::function<void(std::span<const Link>)>& take);

// Those of all threads, by their timestamps if they all have one, and else by their buffers.
std::vector<const Fragment*> FragmentsInOrder(const Journal& journal);

}  // namespace etmprof
