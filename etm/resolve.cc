#include "etm/resolve.h"

#include "etm/containers/apk.h"
#include "etm/flow/walker.h"
#include "io/error.h"

namespace etmprof {
namespace {

// Where an address of one section goes in another. Without a section, it is outside them all.
struct Place {
  Section* section = nullptr;
  uint64_t address = Branch::kOutside;
};

// Moves each count to the place of its addresses. What has no place is a misfit.
void MoveCounts(Section& from, const std::function<Place(uint64_t)>& place_of) {
  const auto end_at = [&](uint64_t end) {
    return Branch::IsAddress(end) ? place_of(end) : Place{nullptr, end};
  };
  for (const auto& [range, count] : std::exchange(from.ranges, {})) {
    const Place first = place_of(range.first), last = place_of(range.last);
    if (first.section && first.section == last.section && first.address <= last.address) {
      AddTo(first.section->ranges[{first.address, last.address}], count);
    } else {
      from.losses.Add(Loss::kMisfit, count);
    }
  }
  const auto enter = [](const Place& target, uint64_t count) {
    if (target.section) AddTo(target.section->branches[{Branch::kOutside, target.address}], count);
  };
  for (const auto& [branch, count] : std::exchange(from.branches, {})) {
    const Place source = end_at(branch.from), target = end_at(branch.to);
    const bool leaves = target.section && target.section != source.section;
    if (source.section)
      AddTo(source.section->branches[{source.address, leaves ? Branch::kOutside : target.address}],
            count);
    if (leaves) enter(target, count);
  }
  for (const auto& [original, count] : std::exchange(from.paths, {})) {
    const Place start = place_of(original.start), next = place_of(original.next);
    if (!start.section) {
      from.losses.Add(Loss::kMisfit, count);
      continue;
    }
    Path path = original;
    path.start = start.address;
    if (path.ending == Ending::kAddress && next.section != start.section) {
      path.ending = Ending::kOutside;
      path.next = 0;
      if (path.atoms.EndsTaken()) enter(next, count);
    } else if (path.ending == Ending::kAddress || path.ending == Ending::kException) {
      path.next += path.start - original.start;
    }
    AddTo(start.section->paths[path], count);
  }
}

// Leaves the section as it is if the APK is not found.
void SplitApk(Section apk, BinaryFinder& finder, BranchList& list) {
  const std::vector<PackedLibrary> libraries = finder.LibrariesIn(apk.label.path);
  std::map<const PackedLibrary*, Section> parts;
  if (!libraries.empty()) {
    MoveCounts(apk, [&](uint64_t offset) {
      const PackedLibrary* library = LibraryAt(libraries, offset);
      return library ? Place{&parts[library], offset - library->offset} : Place();
    });
  }
  for (auto& [library, part] : parts) {
    if (!part.HasTrace() && part.branches.empty()) continue;
    part.label = LabelOf(apk.label.path, *library);
    part.recordings = apk.recordings;
    list.Add(std::move(part));
  }
  if (libraries.empty() || apk.HasTrace() || apk.instructions) list.Add(std::move(apk));
}

// For a binary that it could not open, simpleperf measures from the start of the mapping, and does
// not say so. Such paths start outside the code; the walk then checks this guess as it does any
// path.
uint64_t MissingBase(const Section& section, const ElfFile& file) {
  constexpr uint64_t kPageSize = 4096;
  const auto all_in_code = [&](uint64_t base) {
    return std::ranges::all_of(section.paths, [&](const auto& row) {
      return file.OffsetOf({base + row.first.start}).has_value();
    });
  };
  const uint64_t mapping = file.segments().front().address.value / kPageSize * kPageSize;
  return !all_in_code(0) && all_in_code(mapping) ? mapping : 0;
}

void ConvertToFileOffsets(Section& section, const ElfFile& file) {
  const uint64_t base = MissingBase(section, file);
  MoveCounts(section, [&](uint64_t address) {
    const auto offset = file.OffsetOf({base + address});
    return offset ? Place{&section, offset->value} : Place();
  });
  section.label.kind = AddressKind::kFileOffset;
}

}  // namespace

std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label) {
  if (label.kind != AddressKind::kFileOffset) return std::nullopt;
  const Binary& binary = finder.Find(label.path, label.build_id);
  if (!binary.code) return std::nullopt;
  return binary.code->CodeByOffset();
}

void ResolvePaths(Section& section, const Code& code, Machine machine) {
  Walkers walkers(code, section);
  Path path;
  for (const auto& [stored, count] : std::exchange(section.paths, {})) {
    path = stored;
    if (path.settings.instruction_set == InstructionSet::kUnmarked) {
      path.settings.instruction_set =
          machine == Machine::kArm ? InstructionSet::kA32 : InstructionSet::kA64;
    }
    walkers.For(path.settings).Walk(path, count);
  }
  walkers.Finish();
}

// A few paths misfit in any long trace, from damage. In another build of the code, most do.
void RequireRightCode(const Section& section, BinaryFinder& finder) {
  constexpr uint64_t kFewMisfits = 8;
  constexpr double kMostMisfitShare = 0.1;
  const uint64_t misfits = section.losses[Loss::kMisfit];
  const double share = misfits / (1.0 * misfits + section.fitting_paths);
  if (misfits < kFewMisfits || share <= kMostMisfitShare) return;
  const SectionLabel& label = section.label;
  const auto file =
      label.kind == AddressKind::kRaw ? nullptr : finder.Find(label.path, label.build_id).code;
  throw Error(
      "wrong code for {}: {:.0f}% of its paths do not fit {}. Use the very code that ran, or leave "
      "it out with --binary",
      Describe(label), 100 * share, file ? file->path() : "the memory image");
}

BranchList Resolve(BranchList list, BinaryFinder& finder) {
  for (Section& section : list.TakeSections()) {
    if (IsWholeApk(section.label)) {
      SplitApk(std::move(section), finder, list);
    } else {
      list.Add(std::move(section));
    }
  }
  for (Section& section : list.TakeSections()) {
    SectionLabel& label = section.label;
    const bool is_elf_address = label.kind == AddressKind::kElfAddress;
    const bool has_work = is_elf_address || (label.kind == AddressKind::kFileOffset &&
                                             (!section.paths.empty() || label.build_id.empty()));
    if (const auto file = has_work ? finder.Find(label.path, label.build_id).code : nullptr) {
      // What was resolved earlier must not hide a wrong file now.
      Section earlier{.fitting_paths = std::exchange(section.fitting_paths, 0),
                      .losses = std::exchange(section.losses, {})};
      if (is_elf_address) ConvertToFileOffsets(section, *file);
      ResolvePaths(section, file->CodeByOffset(), file->machine());
      RequireRightCode(section, finder);
      section.Add(std::move(earlier));
      if (label.build_id.empty()) label.build_id = file->build_id();
    }
    list.Add(std::move(section));
  }
  return list;
}

}  // namespace etmprof
