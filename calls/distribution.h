#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "calls/call_listener.h"

namespace etmprof {

// Costs in buckets that are under 1% wide, each of which remembers its first call.
class Distribution {
 public:
  struct Bucket {
    uint64_t calls = 0;
    uint64_t cost = 0;  // Of `call`.
    CallId call;
  };

  void Add(uint64_t cost, CallId call = {});

  uint64_t calls() const { return calls_; }
  uint64_t least() const { return least_; }
  uint64_t greatest() const { return greatest_; }
  // By cost.
  std::vector<Bucket> Buckets() const;
  // The first at or below which that many percent of the calls lie. There must be one.
  Bucket Percentile(int percent) const;

 private:
  absl::flat_hash_map<uint64_t, Bucket> buckets_;  // By the cost's leading bits.
  uint64_t calls_ = 0, least_ = UINT64_MAX, greatest_ = 0;
};

}  // namespace etmprof
