#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace etmprof {

// Things by the addresses that they cover. Two things must cover the same addresses or none in
// common.
template <class T>
class AddressIndex {
 public:
  struct Entry {
    uint64_t first, end;
    T value;
  };

  void Add(uint64_t first, uint64_t end, T value) { entries_.push_back({first, end, value}); }
  void Sort() { std::ranges::stable_sort(entries_, {}, &Entry::first); }

  std::span<const Entry> entries() const { return entries_; }

  // In the order they were added.
  std::span<const Entry> At(uint64_t address) const {
    const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::first);
    if (after == entries_.begin() || address >= after[-1].end) return {};
    return {std::ranges::lower_bound(entries_, after[-1].first, {}, &Entry::first), after};
  }

  // The things that break that rule. Some come more than once.
  std::vector<T> Clashing() const {
    std::vector<T> clashing;
    for (auto first = entries_.begin(), next = first; first != entries_.end(); first = next) {
      bool are_alike = true;
      uint64_t end = first->end;
      for (++next; next != entries_.end() && next->first < end; ++next) {
        are_alike &= next->first == first->first && next->end == first->end;
        end = std::max(end, next->end);
      }
      for (; !are_alike && first != next; ++first) clashing.push_back(first->value);
    }
    return clashing;
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace etmprof
