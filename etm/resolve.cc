#include "etm/resolve.h"

#include "binary/kernel_module.h"
#include "binary/symbols.h"
#include "etm/containers/apk.h"
#include "etm/flow/walker.h"
#include "etm/move_counts.h"
#include "etm/wrong_code.h"

namespace etmprof {
namespace {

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
    if (part.IsEmpty()) continue;
    part.label = LabelOf(apk.label.path, *library);
    part.recordings = apk.recordings;
    list.Add(std::move(part));
  }
  if (libraries.empty() || apk.HasTrace() || apk.instructions) list.Add(std::move(apk));
}

bool AllStarts(const Section& section, const std::function<bool(uint64_t)>& holds) {
  return std::ranges::all_of(section.paths,
                             [&](const auto& row) { return holds(row.first.start); }) &&
         std::ranges::all_of(section.ranges,
                             [&](const auto& row) { return holds(row.first.first); });
}

// For a binary that it could not open, simpleperf measures from the start of the mapping, and does
// not say so. Such paths start outside the code; the walk then checks this guess as it does any
// path.
uint64_t MissingBase(const Section& section, const ElfFile& file) {
  constexpr uint64_t kPageSize = 4096;
  const auto all_in_code = [&](uint64_t base) {
    return AllStarts(section,
                     [&](uint64_t start) { return file.OffsetOf({base + start}).has_value(); });
  };
  const uint64_t mapping = file.segments().front().address.value / kPageSize * kPageSize;
  return !all_in_code(0) && all_in_code(mapping) ? mapping : 0;
}

// The ELF address that a kernel section's offsets are measured from, unless the file is stripped.
std::optional<ElfAddress> KernelBase(const SectionLabel& label, const Binary& binary) {
  const char* name = label.kind == AddressKind::kKernelOffset ? "_text" : "_stext";
  const auto base = FindSymbol(*binary.code, name);
  return base || !binary.debug ? base : FindSymbol(*binary.debug, name);
}

using ToElfAddress = std::function<std::optional<ElfAddress>(uint64_t)>;

ToElfAddress FromModuleOffsets(const Section& section, const ElfFile& module) {
  const ModuleLayout layout(module, section.label.ParseAnchors());
  const auto is_placed = [&](uint64_t start) { return layout.AddressAt(start).has_value(); };
  if (!layout.is_complete() && !AllStarts(section, is_placed)) return nullptr;
  return [layout](uint64_t offset) { return layout.AddressAt(offset); };
}

// Null if the binary does not say.
ToElfAddress FromAddressesOf(const Section& section, const Binary& binary) {
  if (section.label.kind == AddressKind::kModuleOffset)
    return FromModuleOffsets(section, *binary.code);
  const auto base = section.label.kind == AddressKind::kElfAddress
                        ? ElfAddress{MissingBase(section, *binary.code)}
                        : KernelBase(section.label, binary);
  if (!base) return nullptr;
  return [base](uint64_t offset) { return *base + offset; };
}

// With kcore, the walk goes through code that the loader made, such as a module's PLT.
void DropGeneratedCode(Section& section, const ToElfAddress& to_address) {
  for (const auto& [range, count] : std::exchange(section.ranges, {})) {
    if (to_address(range.first)) section.ranges.Add(range, count);
  }
}

bool ConvertToFileOffsets(Section& section, const Binary& binary, bool has_walked) {
  if (section.label.kind == AddressKind::kFileOffset) return true;
  const ToElfAddress to_address = FromAddressesOf(section, binary);
  if (!to_address) return false;
  if (has_walked) DropGeneratedCode(section, to_address);
  MoveCounts(section, [&](uint64_t original) {
    const auto address = to_address(original);
    const auto offset = address ? binary.code->OffsetOf(*address) : std::nullopt;
    return offset ? Place{&section, offset->value} : Place();
  });
  section.label.kind = AddressKind::kFileOffset;
  section.label.anchors.clear();
  return true;
}

void ResolveIfFound(Section& section, BinaryFinder& finder) {
  const Binary& binary = finder.Find(section.label.path, section.label.build_id);
  if (!binary.code) return;
  // What was resolved earlier must not hide a wrong file now.
  Section earlier{.fitting_paths = std::exchange(section.fitting_paths, 0),
                  .losses = std::exchange(section.losses, {})};
  const bool has_walked = earlier.fitting_paths > 0,
             is_checked = has_walked && section.paths.empty();
  if (ConvertToFileOffsets(section, binary, has_walked)) {
    ResolvePaths(section, binary.code->CodeByOffset(), binary.code->machine());
    if (!is_checked) RequireRightCode(section, finder);
    if (section.label.build_id.empty()) section.label.build_id = binary.code->build_id();
  }
  section.Add(std::move(earlier));
}

}  // namespace

std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label) {
  // A module's paths are resolved afterwards, once they are at the addresses that it is linked for.
  if (label.kind == AddressKind::kModuleOffset) return std::nullopt;
  const Binary& binary = finder.Find(label.path, label.build_id);
  if (!binary.code) return std::nullopt;
  if (label.kind == AddressKind::kFileOffset) return binary.code->CodeByOffset();
  const auto base = KernelBase(label, binary);
  return base ? std::optional(binary.code->CodeByAddress(*base)) : std::nullopt;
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

BranchList Resolve(BranchList list, BinaryFinder& finder) {
  for (Section& section : list.TakeSections()) {
    if (IsWholeApk(section.label)) {
      SplitApk(std::move(section), finder, list);
    } else {
      list.Add(std::move(section));
    }
  }
  for (Section& section : list.TakeSections()) {
    const SectionLabel& label = section.label;
    const bool is_done =
        label.kind == AddressKind::kRaw || (label.kind == AddressKind::kFileOffset &&
                                            section.paths.empty() && !label.build_id.empty());
    if (!is_done) ResolveIfFound(section, finder);
    list.Add(std::move(section));
  }
  return list;
}

}  // namespace etmprof
