#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "calls/call_comparison.h"
#include "calls/distribution.h"
#include "calls/traced_calls.h"

namespace etmprof {

// What one function's completed calls cost, each with its callees.
struct Latency {
  struct Call {
    CallId id;
    uint64_t number = 0;  // In order of entry, from 1.
    uint64_t thread = 0;
    std::array<std::optional<uint64_t>, kUnits.size()> cost;
    Cost interrupted{};
  };

  FunctionId function = 0;
  bool is_named = false;                          // Otherwise it is one of the others.
  std::array<Distribution, kUnits.size()> costs;  // Of the calls for which that unit is known.
  Cost resolution{};                              // Nine in ten of those are known as closely.
  uint64_t cut_calls = 0;                         // Besides the completed ones.
  // Among the completed ones.
  uint64_t tail_calls = 0, calls_with_unseen_code = 0, interrupted_calls = 0;

  Unit unit = kInstructions;  // The best that tells its calls apart. The rest goes by this.
  std::vector<Call> slowest;
  CallComparison callees;  // Of the slowest call and a median one. Empty for a minor function.

  uint64_t calls() const { return costs[kInstructions].calls(); }
};

// For the functions of that name or, if there is none, those that have it in their name. Then for
// the others, which are given by their symbols. In each group, the costliest comes first.
std::vector<Latency> MeasureLatency(TracedCalls& calls, const std::string& name,
                                    const std::set<std::string>& others = {});

struct NumberedCall {
  CallId id;
  uint64_t number;
  std::string choice;  // For the user, if several functions have that name.
};
// By NAME for the slowest, or by NAME:N. Of namesakes, the one with the longest call is meant.
NumberedCall FindCall(TracedCalls& calls, const std::string& name_and_number);

}  // namespace etmprof
