#include "branchlist/branch_list.h"

#include <sstream>

#include "io/error.h"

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
