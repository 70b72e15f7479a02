#include "etm/engines/paths/worker_counts.h"

#include "io/error.h"

namespace etmprof {

WorkerCounts::Part& WorkerCounts::AddPart(const TracedBinary& binary) {
  if (parts_.size() <= binary.index()) parts_.resize(binary.index() + 1);
  parts_[binary.index()] =
      std::make_unique<Part>(binary, policy_.wanted(binary.label()),
                             policy_.keeps_paths(binary.label()), Section{binary.label()});
  return *parts_[binary.index()];
}

Walkers* WorkerCounts::WalkersOf(Part& part) {
  if (!part.walkers && part.binary.code())
    part.walkers.emplace(part.graphs.emplace(*part.binary.code()), part.section);
  return part.walkers ? &*part.walkers : nullptr;
}

BlockGraph* WorkerCounts::GraphOf(const TracedBinary& binary, PathSettings settings) {
  Part& part = PartFor(binary);
  return WalkersOf(part) ? &part.graphs->For(settings) : nullptr;
}

void WorkerCounts::Add(const TracedPath& traced, uint64_t count) {
  // That is credited now, so that it needs no code from this binary.
  if (traced.BranchesIntoAnotherBinary())
    AddEntry(*traced.to.owner.binary, traced.to.InSection(), count);
  const Owner& owner = traced.from.owner;
  if (owner.loss) losses.Add(*owner.loss, count);
  if (owner.binary) AddPath(*owner.binary, traced.path, count);
}

void WorkerCounts::AddPath(const TracedBinary& binary, const Path& path, uint64_t count) {
  Part& part = PartFor(binary);
  if (!part.is_wanted) {
    AddTo(unwanted_paths_, count);
  } else if (binary.code_for_paths()) {
    WalkersOf(part)->Walk(path, path.settings, count);
  } else if (part.keeps_paths) {
    Store(part, path, count);
  } else {
    part.section.losses.Add(Loss::kMissingBinary, count);
  }
}

void WorkerCounts::Store(Part& part, const Path& path, uint64_t count) {
  Section& section = part.section;
  section.paths.Add(path, count);
  // Measuring reads every path, so it waits until they may have grown by a quarter.
  if (part.unmeasured_paths++ < part.measured_paths / 4) return;
  size_t bytes = 0;
  for (const auto& row : section.paths) bytes += 2 * sizeof row + row.first.atoms.bytes().size();
  policy_.path_bytes += bytes - std::exchange(part.path_bytes, bytes);
  part.measured_paths = section.paths.size();
  part.unmeasured_paths = 0;
  if (policy_.path_bytes > policy_.max_path_bytes) {
    if (section.label.role != Role::kUser) {
      throw Error(
          "the kernel's distinct paths pass the limit of {} MiB. Make shorter recordings, or leave "
          "it out with --binary",
          policy_.max_path_bytes >> 20);
    }
    throw Error(
        "the paths of {} and other binaries that were not found pass the limit of {} MiB. Add "
        "them with --symdir, or leave them out with --binary",
        section.label.path, policy_.max_path_bytes >> 20);
  }
}

BranchList WorkerCounts::Finish() {
  BranchList list;
  list.totals.losses = losses;
  list.totals.paths = unwanted_paths_ + losses.Paths();
  for (const auto& part : parts_) {
    if (!part) continue;
    AddTo(list.totals.paths, part->section.AllPaths());
    if (!part->is_wanted) continue;
    if (part->walkers) part->walkers->Finish();
    if (!part->section.IsEmpty()) {
      list.Add(std::move(part->section));
    }
  }
  return list;
}

}  // namespace etmprof
