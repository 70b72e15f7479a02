#include "branchlist/branch_list.h"

#include "io/error.h"

namespace etmprof {

std::string BuildIdPhrase(const std::string& build_id) {
  return build_id.empty() ? "no build id" : "build id " + build_id;
}

std::string Describe(const SectionLabel& label) {
  return label.path + " (" + BuildIdPhrase(label.build_id) + ")";
}

void Section::Add(Section other) {
  ForEachTable([&](auto table) { table.In(*this).Add(std::move(table.In(other))); });
  contexts.Add(std::move(other.contexts));
  first_runs.merge(other.first_runs);
  origin |= other.origin;
  is_emulated |= other.is_emulated;
  AddTo(recordings, other.recordings);
  AddTo(instructions, other.instructions);
  AddTo(fitting_paths, other.fitting_paths);
  AddTo(samples, other.samples);
  losses.Add(other.losses);
}

void Totals::Add(const Totals& other) {
  AddTo(recordings, other.recordings);
  AddTo(trace_bytes, other.trace_bytes);
  AddTo(paths, other.paths);
  losses.Add(other.losses);
}

std::vector<Section> BranchList::TakeSections() {
  std::vector<Section> taken;
  taken.reserve(sections_.size());
  for (auto& entry : std::exchange(sections_, {})) taken.push_back(std::move(entry.second));
  return taken;
}

const Section* BranchList::Find(const SectionLabel& label) const {
  const auto found = sections_.find(label);
  return found == sections_.end() ? nullptr : &found->second;
}

void BranchList::RemoveIf(const std::function<bool(const Section&)>& is_removed) {
  std::erase_if(sections_, [&](const auto& entry) { return is_removed(entry.second); });
}

void BranchList::Add(Section section) {
  const auto [entry, is_new] = sections_.try_emplace(section.label);
  Section& known = entry->second;
  if (is_new) {
    known = std::move(section);
    return;
  }
  // An app's path differs on every device. Keeping the smallest makes the choice order-free.
  known.label.path = std::min(known.label.path, section.label.path);
  known.label.role = std::max(known.label.role, section.label.role);
  known.Add(std::move(section));
}

void BranchList::Add(BranchList other) {
  totals.Add(other.totals);
  for (Section& section : other.TakeSections()) Add(std::move(section));
}

void BranchList::CountAsOneRecording() {
  totals.recordings = 1;
  for (Section& section : sections()) section.recordings = 1;
}

void RequireFewBinaries(size_t count) {
  if (count > 1'000'000)
    throw Error("its binaries pass the limit of a million. Split it with -o DIR/ where it is made");
}

bool BranchList::HasCounts() const {
  return std::ranges::any_of(sections(), [](const Section& section) {
    return !section.ranges.empty() || !section.paths.empty() || section.HasOwnSamples() ||
           section.losses[Loss::kMissingBinary];
  });
}

bool BranchList::HasStacks() const {
  return std::ranges::any_of(sections(),
                             [](const Section& section) { return !section.contexts.empty(); });
}

bool BranchList::HasSamples() const {
  return std::ranges::any_of(sections(), &Section::HasSamples);
}

bool BranchList::IsOnlySampled() const {
  return HasSamples() && std::ranges::all_of(sections(), [](const Section& section) {
           return section.IsOnlySampled() || !section.HasTrace();
         });
}

bool BranchList::HasSpe() const {
  return std::ranges::any_of(
      sections(), [](const Section& section) { return Includes(section.origin, Origin::kSpe); });
}

bool BranchList::IsEmulated() const {
  return std::ranges::any_of(sections(), &Section::is_emulated);
}

uint64_t BranchList::InstructionsWithWholeStacks() const {
  uint64_t total = 0;
  for (const Section& section : sections()) {
    uint64_t volume = 0;
    for (const auto& [range, count] : section.ranges) AddTo(volume, Times(SizeOf(range), count));
    if (volume)
      AddTo(total,
            Saturated(__uint128_t{section.instructions} * section.contexts.WholeVolume() / volume));
  }
  return total;
}

Losses BranchList::TotalLosses() const {
  Losses total = totals.losses;
  for (const Section& section : sections()) total.Add(section.losses);
  return total;
}

uint64_t BranchList::TotalInstructions() const {
  uint64_t total = 0;
  for (const Section& section : sections()) AddTo(total, section.instructions);
  return total;
}

}  // namespace etmprof
