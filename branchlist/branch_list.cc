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
  ForEachTable([&](auto table) { (this->*table).Add(std::move(other.*table)); });
  contexts.Add(std::move(other.contexts));
  first_runs.merge(other.first_runs);
  origin |= other.origin;
  AddTo(recordings, other.recordings);
  AddTo(instructions, other.instructions);
  AddTo(fitting_paths, other.fitting_paths);
  losses.Add(other.losses);
}

void Ledger::Add(const Ledger& other) {
  AddTo(recordings, other.recordings);
  AddTo(trace_bytes, other.trace_bytes);
  AddTo(paths, other.paths);
  losses.Add(other.losses);
}

std::vector<Section> BranchList::TakeSections() {
  std::vector<Section> taken;
  taken.reserve(sections_.size());
  while (!sections_.empty())
    taken.push_back(std::move(sections_.extract(sections_.begin()).value()));
  return taken;
}

void BranchList::Add(Section section) {
  auto known = sections_.extract(section);
  if (!known) {
    sections_.insert(std::move(section));
    return;
  }
  // An app's path differs on every device. Keeping the smallest makes the choice order-free.
  known.value().label.path = std::min(known.value().label.path, section.label.path);
  known.value().label.role = std::max(known.value().label.role, section.label.role);
  known.value().Add(std::move(section));
  sections_.insert(std::move(known));
}

void BranchList::Add(BranchList other) {
  ledger.Add(other.ledger);
  for (Section& section : other.TakeSections()) Add(std::move(section));
}

void BranchList::CountAsOneRecording() {
  ledger.recordings = 1;
  for (Section& section : TakeSections()) {
    section.recordings = 1;
    Add(std::move(section));
  }
}

void RequireFewBinaries(size_t count) {
  if (count > 1'000'000)
    throw Error("its binaries pass the limit of a million. Split it with -o DIR/ where it is made");
}

bool BranchList::HasCounts() const {
  return std::ranges::any_of(sections_, [](const Section& section) {
    return !section.ranges.empty() || !section.paths.empty() ||
           section.losses[Loss::kMissingBinary];
  });
}

bool BranchList::HasStacks() const {
  return std::ranges::any_of(sections_,
                             [](const Section& section) { return !section.contexts.empty(); });
}

uint64_t BranchList::InstructionsWithWholeStacks() const {
  uint64_t total = 0;
  for (const Section& section : sections_) {
    uint64_t volume = 0;
    for (const auto& [range, count] : section.ranges) AddTo(volume, Times(SizeOf(range), count));
    if (volume)
      AddTo(total,
            Saturated(__uint128_t{section.instructions} * section.contexts.WholeVolume() / volume));
  }
  return total;
}

Losses BranchList::TotalLosses() const {
  Losses total = ledger.losses;
  for (const Section& section : sections_) total.Add(section.losses);
  return total;
}

uint64_t BranchList::TotalInstructions() const {
  uint64_t total = 0;
  for (const Section& section : sections_) AddTo(total, section.instructions);
  return total;
}

}  // namespace etmprof
