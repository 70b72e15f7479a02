// Counts saturate: they never wrap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace etmprof {

inline void AddTo(uint64_t& total, uint64_t count) {
  if (__builtin_add_overflow(total, count, &total)) total = UINT64_MAX;
}

inline uint64_t Saturated(__uint128_t count) { return count >> 64 ? UINT64_MAX : count; }
inline uint64_t Times(uint64_t a, uint64_t b) { return Saturated(__uint128_t{a} * b); }

// Counts by key, read in the order of their keys. Adding appends a row, and rows are sorted and
// summed when they are read or have doubled. Every use ends in sorted order anyway, and this is
// quicker than a hash table on the way. Not for sharing between threads, even to read.
template <class Key>
class Counts {
 public:
  using Row = std::pair<Key, uint64_t>;

  using value_type = Row;

  Counts() = default;
  Counts(std::initializer_list<Row> rows) : rows_(rows) {}

  void Add(Key key, uint64_t count = 1) {
    // In two steps, or the key would go through memory on its way.
    Row& row = rows_.emplace_back();
    row.first = std::move(key);
    row.second = count;
    SettleIfLong();
  }
  // In a fleet's sum nearly every key is there already, so those are added in place. The rest are
  // appended, and sorted in once they are enough to pay for it.
  void Add(Counts other) {
    if (other.rows_.size() > rows_.size()) std::swap(*this, other);
    size_t at = 0;
    for (Row& row : other.Settled()) {
      at = FirstSettledFrom(at, row.first);
      if (at < settled_ && rows_[at].first == row.first) {
        AddTo(rows_[at++].second, row.second);
      } else {
        rows_.push_back(std::move(row));
      }
    }
    if (rows_.size() - settled_ > settled_ / 8) Settled();
  }

  void reserve(size_t rows) { rows_.reserve(rows); }
  // Does now what reading would do.
  void Settle() const { Settled(); }

  // At least size(), and quick.
  size_t rows_held() const { return rows_.size(); }
  // In no order, and a key may come more than once. It spares the sorting.
  std::span<const Row> Unsettled() const { return rows_; }
  bool empty() const { return rows_.empty(); }
  size_t size() const { return Settled().size(); }
  auto begin() const { return Settled().begin(); }
  auto end() const { return Settled().end(); }
  bool operator==(const Counts& other) const { return Settled() == other.Settled(); }

 private:
  // The first settled row from `at` on whose key is not less. It is usually close, so the search
  // takes steps that double until it has passed the key, and then halves the last one.
  size_t FirstSettledFrom(size_t at, const Key& key) const {
    size_t step = 1;
    for (; at + step <= settled_ && rows_[at + step - 1].first < key; step *= 2) at += step;
    const auto first = rows_.begin() + at, last = first + std::min(step - 1, settled_ - at);
    return std::ranges::lower_bound(first, last, key, std::less(), &Row::first) - rows_.begin();
  }

  void SettleIfLong() {
    constexpr size_t kFewRows = 1 << 16;
    if (rows_.size() > 2 * settled_ + kFewRows) [[unlikely]]
      Settled();
  }

  std::vector<Row>& Settled() const {
    if (settled_ == rows_.size()) return rows_;
    const auto by_key = [](const Row& a, const Row& b) { return a.first < b.first; };
    const auto added = rows_.begin() + settled_;
    if (!std::is_sorted(added, rows_.end(), by_key)) std::stable_sort(added, rows_.end(), by_key);
    if (settled_) std::inplace_merge(rows_.begin(), added, rows_.end(), by_key);
    size_t last = 0;
    for (size_t i = 1; i < rows_.size(); ++i) {
      if (rows_[i].first == rows_[last].first) {
        AddTo(rows_[last].second, rows_[i].second);
      } else if (++last != i) {
        rows_[last] = std::move(rows_[i]);
      }
    }
    rows_.resize(settled_ = last + 1);
    return rows_;
  }

  mutable std::vector<Row> rows_;
  mutable size_t settled_ = 0;  // So many rows at the front are sorted, with no key twice.
};

template <class Key>
uint64_t Sum(const Counts<Key>& counts) {
  uint64_t sum = 0;
  for (const auto& row : counts.Unsettled()) AddTo(sum, row.second);
  return sum;
}

}  // namespace etmprof
