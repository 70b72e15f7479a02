// Counts saturate: they never wrap.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace etmprof {

inline void AddTo(uint64_t& total, uint64_t count) {
  if (__builtin_add_overflow(total, count, &total)) total = UINT64_MAX;
}

inline uint64_t Saturated(__uint128_t count) { return count >> 64 ? UINT64_MAX : count; }
inline uint64_t Times(uint64_t a, uint64_t b) { return Saturated(__uint128_t{a} * b); }

template <class Key>
using Counts = absl::flat_hash_map<Key, uint64_t>;

template <class Key>
void AddTo(Counts<Key>& total, Counts<Key> counts) {
  if (counts.size() > total.size()) total.swap(counts);
  for (const auto& [key, count] : counts) AddTo(total[key], count);
}

// Quicker than one row at a time.
template <class Key>
void AddRows(Counts<Key>& total, const std::vector<std::pair<Key, uint64_t>>& rows) {
  constexpr size_t kLookahead = 8;
  total.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kLookahead < rows.size()) total.prefetch(rows[i + kLookahead].first);
    AddTo(total[rows[i].first], rows[i].second);
  }
}

template <class Key>
uint64_t Sum(const Counts<Key>& counts) {
  uint64_t sum = 0;
  for (const auto& entry : counts) AddTo(sum, entry.second);
  return sum;
}

template <class Key>
std::vector<std::pair<Key, uint64_t>> Sorted(const Counts<Key>& counts) {
  std::vector<std::pair<Key, uint64_t>> rows(counts.begin(), counts.end());
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace etmprof
