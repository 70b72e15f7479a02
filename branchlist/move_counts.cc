#include "branchlist/move_counts.h"

namespace etmprof {

void MoveCounts(Section& from, const std::function<Place(uint64_t)>& place_of) {
  const auto end_at = [&](uint64_t end) {
    return Branch::IsAddress(end) ? place_of(end) : Place{nullptr, end};
  };
  for (const auto& [range, count] : std::exchange(from.ranges, {})) {
    const Place first = place_of(range.first), last = place_of(range.last);
    if (first.section && first.section == last.section && first.address <= last.address) {
      first.section->ranges.Add({first.address, last.address}, count);
    } else {
      from.losses.Add(Loss::kMisfit, count);
    }
  }
  for (const auto& [start, count] : std::exchange(from.misfits, {})) {
    if (const Place place = place_of(start); place.section)
      place.section->misfits.Add(place.address, count);
  }
  for (const auto& [branch, count] : std::exchange(from.branches, {})) {
    CountBranch(end_at(branch.from), end_at(branch.to), count);
  }
  for (const auto& [original, count] : std::exchange(from.paths, {})) {
    const Place start = place_of(original.start), next = place_of(original.next);
    if (!start.section) {
      from.losses.Add(Loss::kMisfit, count);
      continue;
    }
    Path path = original;
    path.start = start.address;
    if (path.ending == Ending::kAddress && next.section != start.section) {
      path.ending = Ending::kOutside;
      path.next = 0;
      if (path.atoms.EndsTaken()) CountBranch({}, next, count);
    } else if (path.ending != Ending::kGap && next.section == start.section) {
      path.next = path.ending == Ending::kOutside ? 0 : next.address;
    } else if (path.ending == Ending::kException) {  // Perhaps just behind the last instruction.
      path.next += path.start - original.start;
    }
    start.section->paths.Add(path, count);
  }
}

}  // namespace etmprof
