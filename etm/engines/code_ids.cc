#include "etm/engines/code_ids.h"

#include <algorithm>

namespace etmprof {

std::optional<CodeId> CodeIds::Number(Stretch stretch) {
  const std::tuple key(stretch.binary, stretch.settings.bits(), stretch.first, stretch.size);
  if (const auto known = bases_.find(key); known != bases_.end()) return known->second;
  if (stretch.size > UINT32_MAX - next_) return std::nullopt;
  stretch.base = std::exchange(next_, next_ + stretch.size);
  stretches_.push_back(stretch);
  return bases_[key] = stretch.base;
}

const CodeIds::Stretch& CodeIds::StretchOf(CodeId id) const {
  const Stretch* found = stretches_.data();
  for (size_t count = stretches_.size(); count > 1; count -= count / 2) {
    found += (found[count / 2].base <= id) * (count / 2);
  }
  return *found;
}

bool CodeIdCache::Fill(Line& line, RuntimeAddress address) {
  // A region can be as large as the address space, so it is numbered a part at a time.
  constexpr uint64_t kPart = 8 << 20;
  for (const Line& recent : recent_) {
    if (address - recent.first >= recent.size) continue;
    line = recent;
    return true;
  }
  const auto [first, last, owner] = layout_->At(address);
  if (!owner.binary) return false;
  const uint64_t at = owner.InSection(address);
  const uint64_t before = std::min(at % kPart, address - first);
  const uint32_t size = before + std::min(kPart - 1 - at % kPart, last - address) + 1;
  const auto base = ids_.Number({owner.binary, settings_, at - before, size});
  if (base) recent_[fills_++ % recent_.size()] = line = {{address.value - before}, size, *base};
  return base.has_value();
}

}  // namespace etmprof
