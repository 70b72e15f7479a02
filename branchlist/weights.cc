#include "branchlist/weights.h"

#include <charconv>
#include <functional>
#include <random>

namespace etmprof {
namespace {

// A row's new count, from its old one.
using Change = std::function<uint64_t(uint64_t)>;

template <class Key>
void Apply(const Change& change, Counts<Key>& counts) {
  for (const auto& [key, count] : std::exchange(counts, {})) {
    if (const uint64_t changed = change(count)) counts.Add(key, changed);
  }
}

using etmprof::SizeOf;
uint64_t SizeOf(const SampledBranch&) { return 1; }
uint64_t SizeOf(const Path& path) { return std::max(1U, path.atoms.size()); }

template <class Key>
uint64_t Volume(const Counts<Key>& counts) {
  uint64_t volume = 0;
  for (const auto& [key, count] : counts) AddTo(volume, Times(SizeOf(key), count));
  return volume;
}

// Branch stacks of x86 code have no such total.
uint64_t InstructionsOf(const Section& section) {
  return section.instructions ? section.instructions : Volume(section.ranges);
}

// For the two tables that calling contexts divide up.
template <class Key>
void Apply(const Change& change, Counts<Key>& counts, Contexts& contexts) {
  if (contexts.empty()) return Apply(change, counts);
  const Counts<Key> before = counts;
  Apply(change, counts);
  contexts.Rescale(before, counts);
}

// The number of instructions follows the ranges.
void ApplyToRanges(const Change& change, Section& section) {
  const uint64_t before = Volume(section.ranges);
  Apply(change, section.ranges, section.contexts);
  if (before)
    section.instructions =
        Saturated(__uint128_t{section.instructions} * Volume(section.ranges) / before);
}

// A loss changes as the whole that it is a share of does. The size of the trace never changes, and
// events have no whole, so they only fade.
void ApplyToLosses(const Change& change, bool fades, Losses& losses) {
  for (size_t i = 0; i < kLosses.size(); ++i) {
    const std::string_view unit = kLosses[i].unit;
    const bool is_event = unit == "times" || unit == "records";
    if (unit != "bytes" && (fades || !is_event)) losses.counts[i] = change(losses.counts[i]);
  }
}

void ApplyToTable(auto table, const Change& change, Section& section) {
  Apply(change, table.In(section));
}
void ApplyToTable(RangeTable, const Change& change, Section& section) {
  ApplyToRanges(change, section);
}
void ApplyToTable(BranchTable, const Change& change, Section& section) {
  Apply(change, section.branches, section.contexts);
}

void ApplyToAll(const Change& change, bool fades, BranchList& list) {
  for (Section& section : list.sections()) {
    ForEachTable([&](auto table) { ApplyToTable(table, change, section); });
    section.fitting_paths = change(section.fitting_paths);
    if (fades) section.samples = change(section.samples);  // A weight adds no evidence.
    ApplyToLosses(change, fades, section.losses);
  }
  list.RemoveIf(&Section::IsEmpty);
  list.totals.paths = change(list.totals.paths);
  ApplyToLosses(change, fades, list.totals.losses);
}

uint64_t Scaled(uint64_t count, Weight weight, uint64_t nudge = 0) {
  return Saturated((__uint128_t{count} * weight.numerator + nudge % weight.denominator) /
                   weight.denominator);
}

// Keeps the counts from the largest one that leaves `share` of the volume.
template <class Key>
Change KeepingShare(const Counts<Key>& counts, Weight share) {
  std::vector<std::pair<uint64_t, uint64_t>> rows;
  for (const auto& [key, count] : counts) rows.emplace_back(count, Times(SizeOf(key), count));
  std::ranges::sort(rows, std::greater());
  const __uint128_t wanted = __uint128_t{Volume(counts)} * share.numerator;
  uint64_t kept = 0, least = 0;
  for (size_t i = 0; i < rows.size() && __uint128_t{kept} * share.denominator < wanted; ++i) {
    AddTo(kept, rows[i].second);
    least = rows[i].first;
  }
  return [least](uint64_t count) { return count < least ? 0 : count; };
}

}  // namespace

std::optional<Weight> Weight::Parse(std::string_view text) {
  constexpr size_t kMostDecimals = 9;
  std::string digits(text);
  Weight weight;
  if (const size_t point = digits.find('.'); point != digits.npos) {
    digits.erase(point, 1);
    if (digits.size() - point > kMostDecimals) return std::nullopt;
    for (size_t i = point; i < digits.size(); ++i) weight.denominator *= 10;
  }
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, weight.numerator);
  if (error != std::errc() || stop != end || weight.numerator == 0) return std::nullopt;
  return weight;
}

void Scale(BranchList& list, Weight weight) {
  if (weight.numerator == weight.denominator) return;
  std::mt19937_64 nudges(list.totals.trace_bytes + list.totals.recordings +
                         list.TotalInstructions());
  ApplyToAll([&](uint64_t count) { return Scaled(count, weight, nudges()); }, weight < Weight(),
             list);
}

// Size is measured in ranges. Each atom ends one, so paths can be measured before they are
// resolved.
void Normalize(std::span<BranchList* const> lists, size_t parts_of_device) {
  const uint64_t size = 100'000'000 / parts_of_device;
  uint64_t ranges = 0;
  for (const BranchList* list : lists) {
    for (const Section& section : list->sections()) {
      AddTo(ranges, Sum(section.ranges));
      AddTo(ranges, Volume(section.paths));
      AddTo(ranges, Sum(section.sampled));
    }
  }
  if (ranges == 0) return;
  const auto change = [&](uint64_t count) {
    return std::max<uint64_t>(count > 0, Scaled(count, {size, ranges}));
  };
  for (BranchList* list : lists) ApplyToAll(change, false, *list);
}

void Trim(BranchList& list, Weight share) {
  for (Section& section : list.sections()) {
    const uint64_t instructions = InstructionsOf(section), paths = Sum(section.paths),
                   sampled = Sum(section.sampled);
    const Change keeping = KeepingShare(section.ranges, share);
    ApplyToRanges(keeping, section);
    Apply(keeping, section.branches, section.contexts);
    Apply(KeepingShare(section.paths, share), section.paths);
    Apply(KeepingShare(section.sampled, share), section.sampled);
    if (sampled) section.samples = Scaled(section.samples, {Sum(section.sampled), sampled});
    section.losses.Add(Loss::kTrimmedPaths, sampled - Sum(section.sampled));
    section.fitting_paths -= std::min(section.fitting_paths, sampled - Sum(section.sampled));
    section.losses.Add(Loss::kTrimmed, instructions - InstructionsOf(section));
    section.losses.Add(Loss::kTrimmedPaths, paths - Sum(section.paths));
  }
}

}  // namespace etmprof
