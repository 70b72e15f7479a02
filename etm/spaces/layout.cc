#include "etm/spaces/layout.h"

#include <algorithm>
#include <map>

namespace etmprof {

Layout::Layout(const std::vector<Region>& candidates, const Region& background) {
  // At each address where something changes, the owners that start (+1) and stop (-1) there.
  std::map<uint64_t, std::vector<std::pair<Owner, int>>> changes = {
      {0, {}}, {background.first.value, {}}, {background.last.value + 1, {}}};
  for (const auto& [first, last, owner] : candidates) {
    changes[first.value].emplace_back(owner, 1);
    if (last.value != UINT64_MAX) changes[last.value + 1].emplace_back(owner, -1);
  }

  std::map<Owner, int> active;
  for (const auto& [address, steps] : changes) {
    for (const auto& [owner, step] : steps) {
      active[owner] += step;
      if (active[owner] == 0) active.erase(owner);
    }
    const Owner owner = active.size() == 1 ? active.begin()->first
                        : active.empty()
                            ? (background.Contains({address}) ? background : kNothing).owner
                            : Owner{.loss = Loss::kAmbiguous};
    if (!regions_.empty() && regions_.back().owner == owner) continue;
    if (!regions_.empty()) regions_.back().last = {address - 1};
    regions_.push_back({{address}, {UINT64_MAX}, owner});
  }
}

}  // namespace etmprof
