#include "etm/engines/paths/code_ids.h"

#include <algorithm>

namespace etmprof {

std::optional<CodeId> CodeIds::Number(IdRange range) {
  const std::tuple key(range.binary, range.settings.bits(), range.first, range.size);
  if (const auto known = bases_.find(key); known != bases_.end()) return known->second;
  if (range.size > UINT32_MAX - next_) return std::nullopt;
  range.base = std::exchange(next_, next_ + range.size);
  ranges_.push_back(range);
  return bases_[key] = range.base;
}

const CodeIds::IdRange& CodeIds::RangeOf(CodeId id) const {
  const IdRange* found = ranges_.data();
  for (size_t count = ranges_.size(); count > 1; count -= count / 2) {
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
  const auto [first, last, owner] = layout_.lock()->At(address);
  if (!owner.binary) return false;
  const uint64_t at = owner.InSection(address);
  const uint64_t before = std::min(at % kPart, address - first);
  const uint32_t size = before + std::min(kPart - 1 - at % kPart, last - address) + 1;
  const auto base = ids_.Number({owner.binary, settings_, at - before, size});
  if (base) recent_[fills_++ % recent_.size()] = line = {{address.value - before}, size, *base};
  return base.has_value();
}

}  // namespace etmprof
