#include "resolve/kernel/evidence.h"

#include <algorithm>
#include <numeric>

namespace etmprof {

void Evidence::Add(const std::vector<Reading>& readings) {
  // A path can stop anywhere, but only at an interrupt or a sync point. So a reading that merely
  // runs out of atoms does not speak against one that explains why the path ends.
  const bool has_explained = std::ranges::any_of(readings, &Reading::explains_end);
  const auto first = std::ranges::find(readings, has_explained, &Reading::explains_end);
  if (first == readings.end()) return;
  for (const Choice choice : first->choices) {
    const auto agrees = [&](const Reading& reading) {
      return reading.explains_end != has_explained ||
             std::ranges::count(reading.choices, choice) > 0;
    };
    if (!std::ranges::all_of(readings, agrees)) continue;
    paths_.resize(std::max<size_t>(paths_.size(), choice.setting + 1));
    auto& by_value = paths_[choice.setting];
    by_value.resize(std::max<size_t>(by_value.size(), choice.value + 1));
    ++by_value[choice.value];
  }
}

// A key that changed, or a feature that only some of a fleet's CPUs have, shows both values. Then
// neither is ruled out. But a path through some patch that is not known can fit by chance.
bool Evidence::RulesOut(Choice choice) const {
  constexpr uint64_t kPathsForEachByChance = 100;
  if (choice.setting >= paths_.size()) return false;
  const auto& by_value = paths_[choice.setting];
  const uint64_t own = choice.value < by_value.size() ? by_value[choice.value] : 0;
  const uint64_t all = std::accumulate(by_value.begin(), by_value.end(), uint64_t{0});
  // Where few paths show a setting, they may all be one boot's, and say nothing of the others.
  constexpr uint64_t kFewestPathsForSeveralBoots = 5;
  if (has_several_boots_ && all < kFewestPathsForSeveralBoots) return false;
  return own * kPathsForEachByChance < all;
}

void Evidence::Prune(std::vector<Reading>& readings) const {
  const auto is_ruled_out = [&](const Reading& reading) {
    return std::ranges::any_of(reading.choices, [&](Choice choice) { return RulesOut(choice); });
  };
  if (!std::ranges::all_of(readings, is_ruled_out)) std::erase_if(readings, is_ruled_out);
}

}  // namespace etmprof
