#include "store/recording_index.h"

#include <algorithm>

#include "io/error.h"

namespace etmprof {
namespace {

using Group = Holdings::Group;

Group United(Group one, const Group& other) {
  one.part.Add(other.part);
  one.freshness = std::max(one.freshness, other.freshness);
  one.is_cut |= other.is_cut;
  return one;
}

}  // namespace

bool Overlap::IsWhole() const {
  return !kinds_.empty() && std::ranges::all_of(kinds_, [](const Kind& kind) {
    return kind.held && kind.held->Covers(kind.offered);
  });
}

bool Overlap::IsHeld(const SectionLabel& label) const {
  return IsHeld([&](const HeldPart& part) { return part.Has(label); });
}

bool Overlap::AreTotalsHeld() const { return IsHeld(&HeldPart::HasTotals); }

bool Overlap::IsHeld(const std::function<bool(const HeldPart&)>& is_in) const {
  if (std::ranges::none_of(kinds_, [](const Kind& kind) { return kind.held.has_value(); }))
    return false;
  size_t offered = 0, held = 0;
  for (const Kind& kind : kinds_) {
    if (!is_in(kind.offered)) continue;
    offered += kind.recordings;
    if (kind.held && is_in(*kind.held)) held += kind.recordings;
  }
  if (held == 0 || held == offered) return held > 0;
  throw PartialOverlap(fmt::format(
      "{} of its {} recordings are in another input too, and their counts cannot be told from the "
      "rest. Merge the recordings themselves, or make one list again with --skip-digests "
      "OTHER_LIST. "
      "To count those twice, add --keep-duplicates",
      held, offered));
}

const HeldRecording* RecordingIndex::Find(const HeldRecording& recording) const {
  if (const auto later = later_.find(recording.id); later != later_.end()) return &later->second;
  const auto first = std::ranges::lower_bound(*first_, recording.id, {}, &HeldRecording::id);
  if (first != first_->end() && first->id == recording.id) return &*first;
  for (auto [cut, end] = cut_.equal_range(recording.opening.records()); cut != end; ++cut) {
    if (cut->second.opening.Matches(recording.opening)) return &cut->second;
  }
  return nullptr;
}

std::optional<uint32_t> RecordingIndex::GroupOf(const HeldRecording& recording) const {
  const HeldRecording* held = Find(recording);
  return held ? std::optional(held->group) : std::nullopt;
}

// By the id of each offered recording that is cut.
absl::flat_hash_map<uint64_t, uint32_t> RecordingIndex::GroupsOfWholeCopies(
    const Holdings& offered) const {
  absl::flat_hash_map<uint64_t, uint32_t> groups;
  if (std::ranges::none_of(offered.groups, &Group::is_cut)) return groups;
  std::multimap<uint64_t, HeldRecording> cuts;
  for (const HeldRecording& recording : *offered.recordings) {
    if (offered.groups[recording.group].is_cut)
      cuts.emplace(recording.opening.records(), recording);
  }
  ForEach([&](const HeldRecording& held, const Group&) {
    for (auto [cut, end] = cuts.equal_range(held.opening.records()); cut != end; ++cut) {
      if (cut->second.opening.Matches(held.opening)) groups[cut->second.id] = held.group;
    }
  });
  return groups;
}

// The lists of a folder share their recordings, and differ only in their groups' parts.
bool RecordingIndex::IsFirstAgain(const Holdings& offered) const {
  return offered.recordings == first_ && later_.empty() && offered.groups.size() == groups_.size();
}

Overlap RecordingIndex::OverlapWith(const Holdings& offered) const {
  if (groups_.empty()) return {};
  absl::flat_hash_map<std::pair<uint32_t, std::optional<uint32_t>>, size_t> pairs;
  if (IsFirstAgain(offered)) {
    for (uint32_t group = 0; group < groups_.size(); ++group) pairs[{group, group}] = 1;
  } else {
    const auto copies = GroupsOfWholeCopies(offered);
    for (const HeldRecording& recording : *offered.recordings) {
      const auto copy = copies.find(recording.id);
      ++pairs[{recording.group, copy == copies.end() ? GroupOf(recording) : copy->second}];
    }
  }

  Overlap overlap;
  for (const auto& [groups, count] : pairs) {
    const auto& [own, held] = groups;
    overlap.kinds_.push_back({offered.groups[own].part,
                              held ? std::optional(groups_[*held].part) : std::nullopt, count});
  }
  return overlap;
}

uint32_t RecordingIndex::NumberOf(const Group& group) {
  const auto [entry, is_new] = later_groups_.try_emplace(group, groups_.size());
  if (is_new) groups_.push_back(group);
  return entry->second;
}

void RecordingIndex::Add(const Holdings& offered) {
  is_normalized_ |= offered.is_normalized;
  if (IsFirstAgain(offered)) {
    std::ranges::transform(groups_, offered.groups, groups_.begin(), United);
    return;
  }

  const bool is_first = groups_.empty();
  if (is_first) std::tie(first_, groups_) = std::tie(offered.recordings, offered.groups);
  absl::flat_hash_map<std::pair<uint32_t, std::optional<uint32_t>>, uint32_t> numbers;
  for (HeldRecording recording : *offered.recordings) {
    const Group& own = offered.groups[recording.group];
    if (!is_first) {
      const auto held = GroupOf(recording);
      const auto [number, is_new] = numbers.try_emplace({recording.group, held});
      if (is_new) number->second = NumberOf(held ? United(groups_[*held], own) : own);
      recording.group = number->second;
      // A duplicate is not read, so its opening is not known.
      if (held && !recording.opening.bits) recording.opening = Find(recording)->opening;
      later_[recording.id] = recording;
    }
    if (own.is_cut) cut_.emplace(recording.opening.records(), recording);
  }
}

void RecordingIndex::ForEach(
    const std::function<void(const HeldRecording&, const Group&)>& visit) const {
  HeldRecordings later;
  later.reserve(later_.size());
  for (const auto& entry : later_) later.push_back(entry.second);
  std::ranges::sort(later, {}, &HeldRecording::id);

  for (auto old = first_->cbegin(), added = later.cbegin();
       old != first_->end() || added != later.end();) {
    const bool takes_old = added == later.end() || (old != first_->end() && old->id < added->id);
    const HeldRecording& next = takes_old ? *old : *added++;
    if (old != first_->end() && old->id == next.id) ++old;
    visit(next, groups_[next.group]);
  }
}

Holdings RecordingIndex::Finish() const {
  auto recordings = std::make_shared<HeldRecordings>();
  recordings->reserve(first_->size() + later_.size());
  std::vector<uint32_t> renumbered(groups_.size());  // At first, whether each is used.
  ForEach([&](const HeldRecording& recording, const Group& group) {
    if (group.freshness.IsForgotten()) return;
    recordings->push_back(recording);
    renumbered[recording.group] = true;
  });

  std::set<Group> used;
  for (size_t i = 0; i < groups_.size(); ++i) {
    if (renumbered[i]) used.insert(groups_[i]);
  }
  Holdings holdings{{used.begin(), used.end()}, recordings, is_normalized_};
  for (size_t i = 0; i < groups_.size(); ++i)
    renumbered[i] = std::ranges::lower_bound(holdings.groups, groups_[i]) - holdings.groups.begin();
  for (HeldRecording& recording : *recordings) recording.group = renumbered[recording.group];
  return holdings;
}

}  // namespace etmprof
