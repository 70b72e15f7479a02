#include "etm/flow/path_table.h"

#include <utility>

namespace etmprof {
namespace {

// Atom packets have their top bit set, so a key whose first byte is 1 holds a number instead.
constexpr uint64_t kInternedMark = 1;

}  // namespace

uint64_t PathTable::Intern(Bytes atom_packets) {
  const absl::string_view text(reinterpret_cast<const char*>(atom_packets.data()),
                               atom_packets.size());
  return interned_.try_emplace(text, interned_.size() << 8 | kInternedMark).first->second;
}

void PathTable::CountBatch() {
  const std::span batch(batch_.data(), std::exchange(batched_, 0));
  for (const auto& [key, hash] : batch) table_.PrefetchEntry(hash);
  for (const auto& [key, hash] : batch) {
    const uint32_t number = table_.Find(key, hash, [&] { return Entry{key, 0}; });
    ++table_.entries()[number].count;
  }
}

void PathTable::Drain() {
  CountBatch();
  std::vector<Bytes> long_runs(interned_.size());
  for (const auto& [packets, stand_in] : interned_) long_runs[stand_in >> 8] = AsBytes(packets);
  for (const auto& [key, count] : table_.entries()) {
    const Bytes in_key(reinterpret_cast<const uint8_t*>(&key.atoms), std::bit_width(key.atoms) / 8);
    sink_(key, (key.atoms & 0xff) == kInternedMark ? long_runs[key.atoms >> 8] : in_key, count);
  }
  table_.Clear();
  interned_.clear();
}

}  // namespace etmprof
