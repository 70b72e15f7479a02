#include "etm/flow/path_table.h"

#include <utility>

namespace etmprof {
namespace {

constexpr size_t kFirstSlots = 1 << 12;

// Atom packets have their top bit set, so a key whose first byte is 1 holds a number instead.
constexpr uint64_t kInternedMark = 1;

}  // namespace

PathTable::PathTable(Sink sink, size_t max_slots)
    : sink_(std::move(sink)), max_slots_(max_slots), slots_(kFirstSlots), mask_(kFirstSlots - 1) {}

uint64_t PathTable::Intern(Bytes atom_packets) {
  const absl::string_view text(AsText(atom_packets).data(), atom_packets.size());
  return interned_.try_emplace(text, interned_.size() << 8 | kInternedMark).first->second;
}

void PathTable::Insert() {
  for (const Slot& item : std::span(batch_.data(), batched_)) {
    for (size_t at = item.count & mask_;; at = (at + 1) & mask_) {
      Slot& slot = slots_[at];
      const bool same = ((slot.atoms ^ item.atoms) | (slot.start ^ item.start) |
                         (slot.next ^ item.next) | (slot.tag ^ item.tag)) == 0;
      if (same && slot.count) [[likely]] {
        ++slot.count;
        break;
      }
      if (!slot.count) {
        slot = item;
        slot.count = 1;
        ++used_;
        break;
      }
    }
  }
  added_ += std::exchange(batched_, 0);
}

void PathTable::InsertBatch() {
  Insert();
  const bool is_full = used_ > slots_.size() / 2;
  if (is_full && slots_.size() < max_slots_) {
    Grow();
  } else if (is_full || added_ > UINT32_MAX / 2 || interned_.size() > max_slots_ / 4) {
    Drain();
  }
}

void PathTable::Grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 4));
  mask_ = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (!slot.count) continue;
    size_t at = Hash(slot.key()) & mask_;
    while (slots_[at].count) at = (at + 1) & mask_;
    slots_[at] = slot;
  }
}

void PathTable::Drain() {
  Insert();
  std::vector<Bytes> long_runs(interned_.size());
  for (const auto& [packets, stand_in] : interned_) long_runs[stand_in >> 8] = AsBytes(packets);
  for (Slot& slot : slots_) {
    if (!slot.count) continue;
    const Bytes packets =
        (slot.atoms & 0xff) == kInternedMark
            ? long_runs[slot.atoms >> 8]
            : Bytes(reinterpret_cast<const uint8_t*>(&slot.atoms), std::bit_width(slot.atoms) / 8);
    sink_(slot.key(), packets, std::exchange(slot.count, 0));
  }
  interned_.clear();
  used_ = added_ = 0;
}

}  // namespace etmprof
