#pragma once

#include <set>

#include "etm/engines/paths/locator.h"

namespace etmprof {

// What to show of a recording's trace, in the order in which it was recorded.
struct Listing {
  bool bytes = false;
  bool packets = false;
  bool ranges = false;
  std::set<uint32_t> cpus;  // Empty for all.
  std::function<void(std::string_view line)> print;

  bool ShowsTrace() const { return bytes || packets || ranges; }
  bool Shows(uint32_t cpu) const { return cpus.empty() || cpus.contains(cpu); }
};

// Lists one piece, as OpenCSD reads it.
void ListPiece(const Job& job, const Listing& listing);

}  // namespace etmprof
