#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace etmprof {

// The walker's hash table. Unlike a library's, it keeps entries
// side by side in the order they came, so what ran together is read together, and an entry's number
// never changes. `Entry` has a `key`, with == and Hash().
template <class Entry>
class DenseTable {
 public:
  using Key = decltype(Entry::key);

  std::vector<Entry>& entries() { return entries_; }
  const std::vector<Entry>& entries() const { return entries_; }

  // The entry's number. If there is none, `make()` supplies one.
  template <class Make>
  uint32_t Find(const Key& key, const Make& make) {
    size_t at = key.Hash() & mask_;
    for (; slots_[at] != kFree; at = (at + 1) & mask_) {
      if (entries_[slots_[at]].key == key) [[likely]]
        return slots_[at];
    }
    return Add(at, make());
  }

  void Prefetch(const Key& key) const { __builtin_prefetch(&slots_[key.Hash() & mask_]); }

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
