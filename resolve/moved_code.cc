#include "resolve/moved_code.h"

#include "branchlist/tables.h"
#include "resolve/resolve.h"
#include "resolve/wrong_code.h"

namespace etmprof {
namespace {

// Some rows from all over the table, each counted once.
template <class Key>
Counts<Key> SampleOf(const Counts<Key>& table, const auto& says_much) {
  constexpr size_t kRows = 64;
  const size_t step = table.rows_held() / kRows + 1;
  Counts<Key> sample;
  size_t seen = 0;
  for (const auto& [key, count] : table) {
    if (says_much(key) && seen++ % step == 0) sample.Add(key, 1);
  }
  return sample;
}

void MoveBack(Section& section, const ElfFile& file, uint64_t distance) {
  MoveCounts(section, [&](uint64_t offset) {
    return file.AddressOf({offset - distance}) ? Place{&section, offset - distance} : Place();
  });
}

}  // namespace

void UndoMoveOfCode(Section& section, const ElfFile& file) {
  constexpr uint64_t kPageSize = 4096, kFarthest = 4 << 20, kFewestRows = 8;
  if (!file.is_fixed_dynamic_program() || section.label.kind != AddressKind::kFileOffset ||
      Includes(section.origin, Origin::kTrace))
    return;
  Section sample;
  sample.paths = SampleOf(section.paths, [](const Path& path) { return !path.atoms.empty(); });
  if (section.paths.empty()) {
    sample.branches = SampleOf(TakenBranches(section), [](const Branch& branch) {
      return Branch::IsAddress(branch.from) && Branch::IsAddress(branch.to);
    });
  }
  const uint64_t rows = Sum(sample.paths) + Sum(sample.branches);
  const auto fits = [&](uint64_t distance) {
    Section moved = sample;
    MoveBack(moved, file, distance);
    ResolvePaths(moved, file.CodeByOffset(), file.machine());
    const Fit fit = section.paths.empty() ? Fit::OfBranches(moved, file) : Fit::OfPaths(moved);
    return fit.fitting >= (1 - kMostMismatches) * rows;
  };
  if (rows < kFewestRows || fits(0)) return;

  std::vector<uint64_t> distances;
  for (uint64_t distance = kPageSize; distance <= kFarthest; distance += kPageSize) {
    if (fits(distance)) distances.push_back(distance);
  }
  if (distances.size() == 1) MoveBack(section, file, distances[0]);
}

}  // namespace etmprof
