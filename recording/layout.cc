#include "recording/layout.h"

#include <algorithm>

namespace etmprof {

bool Layout::IsSameAs(const Layout& other) const {
  if (!guard_ || !other.guard_ || processes_ != other.processes_) return false;
  const std::scoped_lock lock(*guard_);
  return std::ranges::all_of(processes_, &ProcessCode::is_timeless);
}

Region Layout::LookUp(RuntimeAddress address) const {
  Sighting sighting{address};
  {
    const std::scoped_lock lock(*guard_);
    for (const auto& process : processes_) process->Look(window_, sighting);
  }
  sighting.Bound(background_.first);
  sighting.Bound(background_.last + 1);
  const Owner& behind = (background_.Contains(address) ? background_ : kNothing).owner;
  const Region region{sighting.first, sighting.last, sighting.owner.value_or(behind)};

  constexpr size_t kMostKnown = 1024;
  if (known_.size() == kMostKnown) known_.clear();
  known_.insert(std::ranges::upper_bound(known_, region.first, {}, &Region::first), region);
  return region;
}

}  // namespace etmprof
