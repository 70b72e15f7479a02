#include "calls/distribution.h"

#include <algorithm>
#include <bit>

namespace etmprof {

void Distribution::Add(uint64_t cost, CallId call) {
  constexpr int kLeadingBits = 8;
  const int shift = std::max(0, static_cast<int>(std::bit_width(cost)) - kLeadingBits);
  ++buckets_.try_emplace(cost >> shift << shift, Bucket{0, cost, call}).first->second.calls;
  ++calls_;
  least_ = std::min(least_, cost);
  greatest_ = std::max(greatest_, cost);
}

std::vector<Distribution::Bucket> Distribution::Buckets() const {
  std::vector<Bucket> buckets;
  buckets.reserve(buckets_.size());
  for (const auto& entry : buckets_) buckets.push_back(entry.second);
  std::ranges::sort(buckets, {}, &Bucket::cost);
  return buckets;
}

Distribution::Bucket Distribution::Percentile(int percent) const {
  const std::vector<Bucket> buckets = Buckets();
  auto bucket = buckets.begin();
  for (uint64_t below = bucket->calls; 100 * below < percent * calls_; below += bucket->calls)
    ++bucket;
  return *bucket;
}

}  // namespace etmprof
