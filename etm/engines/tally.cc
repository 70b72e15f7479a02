#include "etm/engines/tally.h"

#include "etm/packets/tables.h"
#include "io/error.h"

namespace etmprof {

void RequireRoom(const Atoms& atoms, size_t more) {
  // Trace units send an address with each sync point, every few kilobytes.
  if (atoms.size() + more > Atoms::kMost)
    throw Error("a path passes the limit of 2 billion atoms. Record with periodic sync points");
}

void AppendAtoms(Bytes atom_packets, Atoms& atoms) {
  RequireRoom(atoms, 24 * atom_packets.size());
  uint64_t bits = 0;
  uint32_t count = 0;
  for (const uint8_t header : atom_packets) {
    const AtomPattern pattern = kAtomPatterns[header];
    if (count + pattern.count > 64) atoms.Append(std::exchange(bits, 0), std::exchange(count, 0));
    bits |= uint64_t{pattern.bits} << count;
    count += pattern.count;
  }
  if (count) atoms.Append(bits, count);
}

Tally::Tally(const TallyPolicy& policy)
    : policy_(policy), table_(std::bind_front(&Tally::AddCounted, this)) {
  if (policy.journal) journal = std::make_unique<JournalWriter>(*policy.journal, ids_);
}

Tally::Part& Tally::AddPart(const TracedBinary& binary) {
  if (parts_.size() <= binary.index()) parts_.resize(binary.index() + 1);
  parts_[binary.index()] =
      std::make_unique<Part>(binary, policy_.wanted(binary.label()),
                             policy_.keeps_paths(binary.label()), Section{binary.label()});
  return *parts_[binary.index()];
}

Walkers* Tally::WalkersOf(Part& part) {
  if (!part.walkers && part.binary.code())
    part.walkers.emplace(part.graphs.emplace(*part.binary.code()), part.section);
  return part.walkers ? &*part.walkers : nullptr;
}

BlockGraph* Tally::GraphOf(const TracedBinary& binary, PathSettings settings) {
  Part& part = PartFor(binary);
  return WalkersOf(part) ? &part.graphs->For(settings) : nullptr;
}

void Tally::AddPath(const TracedBinary& binary, const Path& path, uint64_t count) {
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

void Tally::Store(Part& part, const Path& path, uint64_t count) {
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

void Tally::AddCounted(const PathTable::Key& key, Bytes atom_packets, uint64_t count) {
  scratch_.atoms.clear();
  if (const auto [bits, size] = PathTable::Unpacked(key.atoms); size)
    scratch_.atoms.Append(bits, size);
  AppendAtoms(atom_packets, scratch_.atoms);
  if (!scratch_.atoms.empty()) AddScratch(key.start, key.next, count);
}

void Tally::AddPathBetween(CodeId start, const Atoms& atoms, CodeId next) {
  if (journal) journal->Add(start, atoms, next);
  scratch_.atoms = atoms;
  AddScratch(start, next, 1);
}

void Tally::AddPathBetween(CodeId start, Bytes atom_packets, CodeId next) {
  Atoms atoms;
  AppendAtoms(atom_packets, atoms);
  AddPathBetween(start, atoms, next);
}

void Tally::AddScratch(CodeId start, CodeId next, uint64_t count) {
  const CodeIds::Stretch &from = ids_.StretchOf(start), &to = ids_.StretchOf(next);
  const bool stays = from.binary == to.binary;
  scratch_.start = from.InSection(start);
  scratch_.settings = from.settings;
  scratch_.ending = stays ? Ending::kAddress : Ending::kOutside;
  scratch_.next = stays ? to.InSection(next) : 0;
  AddPath(*from.binary, scratch_, count);
  if (!stays && scratch_.atoms.EndsTaken()) AddEntry(*to.binary, to.InSection(next), count);
}

BranchList Tally::Finish() {
  table_.Drain();
  BranchList list;
  list.ledger.losses = losses;
  list.ledger.paths = unwanted_paths_ + losses.Paths();
  for (const auto& part : parts_) {
    if (!part) continue;
    AddTo(list.ledger.paths, part->section.AllPaths());
    if (!part->is_wanted) continue;
    if (part->walkers) part->walkers->Finish();
    if (!part->section.IsEmpty()) {
      list.Add(std::move(part->section));
    }
  }
  return list;
}

}  // namespace etmprof
