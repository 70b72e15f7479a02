#pragma once

#include <cstdint>
#include <vector>

namespace etmprof {

// The decoder's hash table, for its two innermost lookups. Unlike a library's, it keeps entries
// side by side in the order they came, so what ran together is read together, and an entry's number
// never changes. `Entry` has a `key`, with == and Hash().
template <class Entry>
class DenseTable {
 public:
  using Key = decltype(Entry::key);

  std::vector<Entry>& entries() { return entries_; }

  // The entry's number. If there is none, `make()` supplies one.
  template <class Make>
  uint32_t Find(const Key& key, uint64_t hash, const Make& make) {
    size_t at = hash & mask_;
    for (; slots_[at] != kFree; at = (at + 1) & mask_) {
      if (entries_[slots_[at]].key == key) [[likely]]
        return slots_[at];
    }
    return Add(at, make());
  }

  // A lookup reads a slot and then an entry. These ask for each in turn, well before it is needed.
  void PrefetchSlot(uint64_t hash) const { __builtin_prefetch(&slots_[hash & mask_]); }
  void PrefetchEntry(uint64_t hash) const {
    const uint32_t number = slots_[hash & mask_];
    __builtin_prefetch(entries_.data() + (number == kFree ? 0 : number));
  }

  void Clear() {
    entries_.clear();
    slots_.assign(slots_.size(), kFree);
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  [[gnu::noinline]] uint32_t Add(size_t at, const Entry& entry) {
    slots_[at] = entries_.size();
    entries_.push_back(entry);
    if (entries_.size() > slots_.size() / 3) Grow();
    return entries_.size() - 1;
  }

  void Grow() {
    slots_.assign(slots_.size() * 4, kFree);
    mask_ = slots_.size() - 1;
    entries_.reserve(slots_.size() / 3 + 1);
    for (uint32_t number = 0; number < entries_.size(); ++number) {
      size_t at = entries_[number].key.Hash() & mask_;
      while (slots_[at] != kFree) at = (at + 1) & mask_;
      slots_[at] = number;
    }
  }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(1024, kFree);
  size_t mask_ = slots_.size() - 1;
  std::vector<Entry> entries_;
};

}  // namespace etmprof
