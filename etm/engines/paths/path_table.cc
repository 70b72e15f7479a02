#include "etm/engines/paths/path_table.h"

#include <numeric>
#include <utility>

namespace etmprof {

uint64_t PathTable::WordFor(Bytes atom_packets) {
  const absl::string_view text(reinterpret_cast<const char*>(atom_packets.data()),
                               atom_packets.size());
  return long_runs_.try_emplace(text, long_runs_.size() << 8 | kLongRunMark).first->second;
}

inline PathTable::Slot& PathTable::Claim(const Key& key, size_t at) {
  for (; slots_[at].ends; at = (at + 1) & (slots_.size() - 1)) {
    if (slots_[at].Holds(Slot::For(key))) return slots_[at];
  }
  used_slots_.push_back(at);
  return slots_[at] = Slot::For(key);
}

void PathTable::Count(std::span<const Key> keys) {
  if (used_slots_.size() + keys.size() > slots_.size() / 2)
    Reserve(used_slots_.size() + keys.size());
  Slot* const slots = slots_.data();
  std::array<uint32_t, kMostKeysAtOnce> homes;
  for (size_t i = 0; i < keys.size(); ++i) {
    homes[i] = HomeOf(keys[i]);
    __builtin_prefetch(&slots[homes[i]]);
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    Slot* slot = &slots[homes[i]];
    if (!slot->Holds(Slot::For(keys[i]))) [[unlikely]] {
      // Of two paths that want one slot, the more frequent gets it.
      Slot* const home = std::exchange(slot, &Claim(keys[i], homes[i]));
      if (slot->count() > home->count()) {
        std::swap(*slot, *home);
        slot = home;
      }
    }
    if (__builtin_add_overflow(slot->atoms_and_count, Slot::kOne, &slot->atoms_and_count))
        [[unlikely]]
      carries_.push_back(keys[i]);
  }
  if (used_slots_.size() + carries_.size() > max_paths_) Drain();
}

void PathTable::Reserve(size_t paths) {
  const size_t size = std::bit_ceil(2 * std::max(paths, std::min(2 * paths, max_paths_)));
  shift_ = 64 - std::countr_zero(size);
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(size));
  for (const uint32_t at : std::exchange(used_slots_, {}))
    Claim(old[at].key(), HomeOf(old[at].key())) = old[at];
}

// Roughly in the order of their starts, so that the walker finds what it needs in the cache. Two
// passes of a radix sort are enough for that.
std::vector<PathTable::Slot> PathTable::TakeSlots() {
  constexpr size_t kDigits = 1024;
  std::vector<Slot> taken, sorted(used_slots_.size());
  taken.reserve(used_slots_.size());
  for (const uint32_t at : used_slots_) taken.push_back(std::exchange(slots_[at], {}));
  used_slots_.clear();
  for (const int shift : {6, 16}) {
    const auto digit = [shift](const Slot& slot) { return (slot.key().start >> shift) % kDigits; };
    std::array<uint32_t, kDigits + 1> next{};
    for (const Slot& slot : taken) ++next[digit(slot) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (const Slot& slot : taken) sorted[next[digit(slot)]++] = slot;
    taken.swap(sorted);
  }
  return taken;
}

void PathTable::Drain() {
  std::vector<Bytes> long_runs(long_runs_.size());
  for (const auto& [packets, word] : long_runs_) long_runs[word >> 8] = AsBytes(packets);
  const auto hand_over = [&](const Key& key, uint64_t count) {
    const bool is_long = (key.atoms & 0xff) == kLongRunMark;
    sink_(key, is_long ? long_runs[key.atoms >> 8] : PacketsIn(key.atoms), count);
  };
  for (const Slot& slot : TakeSlots()) {
    if (slot.count()) hand_over(slot.key(), slot.count());
  }
  for (const Key& key : carries_) hand_over(key, UINT64_MAX / Slot::kOne + 1);
  carries_.clear();
  long_runs_.clear();
}

}  // namespace etmprof
