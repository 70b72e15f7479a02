#include "store/cut_recordings.h"

#include <algorithm>

namespace etmprof {
namespace {

// A library in an APK is the APK's own section until that is found.
std::string RecordedFileOf(const Section& section) {
  return section.label.path.substr(0, section.label.path.find("!/"));
}

}  // namespace

bool CutRecordings::Add(CutRecording cut) {
  if (cut.freshness.IsForgotten()) return false;
  const auto held = by_id_.find(cut.id);
  if (held == by_id_.end()) return by_id_.emplace(cut.id, std::move(cut)).second;

  BranchList& counts = held->second.counts;
  held->second.freshness = std::max(held->second.freshness, cut.freshness);
  if (counts.totals == Totals()) counts.totals = cut.counts.totals;
  std::set<std::string> files;
  for (const Section& section : counts.sections()) files.insert(RecordedFileOf(section));
  bool has_more = false;
  for (Section& section : cut.counts.TakeSections()) {
    if (files.contains(RecordedFileOf(section))) continue;
    counts.Add(std::move(section));
    has_more = true;
  }
  return has_more;
}

void CutRecordings::DropReplaced(const RecordingIndex& whole) {
  absl::flat_hash_map<uint64_t, std::vector<CutRecording*>> by_opening;
  for (auto& entry : by_id_) by_opening[entry.second.opening.records()].push_back(&entry.second);
  // A filter may have kept only part of the longer copy.
  const auto replace = [&](Opening opening, std::pair<uint64_t, uint64_t> size_and_id,
                           const auto& has, bool has_totals) {
    const auto alike = by_opening.find(opening.records());
    if (alike == by_opening.end()) return;
    for (CutRecording* cut : alike->second) {
      if (!cut->opening.Matches(opening) || std::pair(cut->size, cut->id) >= size_and_id) continue;
      replaced_.insert(cut->id);
      cut->counts.RemoveIf([&](const Section& section) { return has(section.label); });
      if (has_totals) cut->counts.totals = {};
    }
  };
  for (const auto& [id, cut] : by_id_) replace(cut.opening, {cut.size, id}, AnySection, true);
  whole.ForEach([&](const HeldRecording& recording, const Holdings::Group& group) {
    replace(recording.opening, {UINT64_MAX, 0}, std::bind_front(&HeldPart::Has, &group.part),
            group.part.HasTotals());
  });
  std::erase_if(by_id_, [&](const auto& entry) {
    return WasReplaced(entry.first) && entry.second.counts == BranchList();
  });
}

BranchList CutRecordings::Settle(RecordingIndex& whole) {
  if (!by_id_.empty()) DropReplaced(whole);
  BranchList joined;
  while (by_id_.size() > kMostKeptApart) {
    const auto oldest = std::ranges::min_element(
        by_id_, {}, [](const auto& entry) { return entry.second.freshness; });
    CutRecording cut = std::move(by_id_.extract(oldest).mapped());
    Holdings holdings = Holdings::Of(cut.id, cut.opening);
    holdings.groups[0] = {.freshness = cut.freshness, .is_cut = true};
    whole.Add(holdings);
    joined.Add(std::move(cut.counts));
  }
  return joined;
}

std::vector<CutRecording> CutRecordings::Take() {
  std::vector<CutRecording> all;
  all.reserve(by_id_.size());
  for (auto& entry : by_id_) all.push_back(std::move(entry.second));
  by_id_.clear();
  return all;
}

}  // namespace etmprof
