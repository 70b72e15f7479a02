#include "resolve/path_backlog.h"

#include <absl/hash/hash.h>

namespace etmprof {

PathBacklog::PathBacklog(const ElfFile& file)
    : machine_(file.machine()), graphs_(file.CodeByOffset()) {}

size_t PathBacklog::Hash::operator()(const Path& path) const {
  uint64_t sum = path.atoms.size() + (path.next << 32);
  for (const uint64_t word : path.atoms.words()) sum = sum * 0x9e3779b97f4a7c15 + word;
  return absl::HashOf(path.start, sum);
}

Fit PathBacklog::Offer(const Counts<Path>& paths) {
  constexpr size_t kAhead = 8;
  const auto rows = paths.Unsettled();
  Fit fit{};
  offered_.clear();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) numbers_.prefetch(rows[i + kAhead].first);
    const auto& [path, count] = rows[i];
    const auto [known, is_new] = numbers_.try_emplace(path, entries_.size());
    if (is_new) {
      entries_.push_back({0, checker_.Walk(path, SettingsOn(machine_, path), 0)});
      atom_bytes_ += path.atoms.bytes().size();
    }
    AddTo(entries_[known->second].fits ? fit.fitting : fit.mismatch, count);
    offered_.emplace_back(known->second, count);
  }
  return fit;
}

void PathBacklog::Accept(const SectionLabel& label) {
  label_ = label;
  for (const auto& [number, count] : offered_) AddTo(entries_[number].count, count);
  offered_.clear();
}

Section PathBacklog::Finish() {
  Section section{label_};
  Walkers walkers(graphs_, section);
  for (const auto& [path, number] : numbers_) {
    if (entries_[number].count)
      walkers.Walk(path, SettingsOn(machine_, path), entries_[number].count);
  }
  walkers.Finish();
  return section;
}

}  // namespace etmprof
