#include "branchlist/branch_list.h"

#include <sstream>

namespace etmprof {

Anchors SectionLabel::ParseAnchors() const {
  Anchors parsed;
  std::istringstream lines(anchors);
  std::string name;
  for (uint64_t offset = 0; lines >> std::hex >> offset >> name;) parsed[name] = offset;
  return parsed;
}

std::string BuildIdPhrase(const std::string& build_id) {
  return build_id.empty() ? "no build id" : "build id " + build_id;
}

std::string Describe(const SectionLabel& label) {
  return label.path + " (" + BuildIdPhrase(label.build_id) + ")";
}

void Section::Add(Section other) {
  ranges.Add(std::move(other.ranges));
  branches.Add(std::move(other.branches));
  paths.Add(std::move(other.paths));
  misfits.Add(std::move(other.misfits));
  AddTo(recordings, other.recordings);
  AddTo(instructions, other.instructions);
  AddTo(fitting_paths, other.fitting_paths);
  losses.Add(other.losses);
}

void Ledger::Add(const Ledger& other) {
  AddTo(recordings, other.recordings);
  AddTo(trace_bytes, other.trace_bytes);
  losses.Add(other.losses);
}

void BranchList::Add(Section section) {
  const auto identity = [](const Section& s) { return s.label.Identity(); };
  const auto place = std::ranges::lower_bound(sections_, identity(section), {}, identity);
  if (place == sections_.end() || identity(*place) != identity(section)) {
    sections_.insert(place, std::move(section));
    return;
  }
  // An app's path differs on every device. Keeping the smallest makes the choice order-free.
  place->label.path = std::min(place->label.path, section.label.path);
  place->Add(std::move(section));
}

void BranchList::Add(BranchList other) {
  ledger.Add(other.ledger);
  for (Section& section : other.sections_) Add(std::move(section));
}

void BranchList::CountAsOneRecording() {
  ledger.recordings = 1;
  for (Section& section : sections_) section.recordings = 1;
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
