#include "resolve/resolve.h"

#include "resolve/file_offsets.h"
#include "resolve/walker.h"
#include "resolve/wrong_code.h"

namespace etmprof {
namespace {

void ResolveIfFound(Section& section, BinaryFinder& finder) {
  const Binary& binary = finder.Find(section.label.name());
  if (!binary.code) return;
  const bool had_paths = !section.paths.empty();
  const Fit earlier = Fit::OfPaths(section);
  if (!ConvertToFileOffsets(section, binary)) return;
  if (section.origin == Origin::kBranchStacks)
    RequireRightCode(section.label, Fit::OfBranches(section, *binary.code), finder);
  if (!had_paths) return;
  ResolvePaths(section, binary.code->CodeByOffset(), binary.code->machine());
  // What was resolved earlier, with the right file, must not hide a wrong one now.
  RequireRightCode(section.label, Fit::OfPaths(section) - earlier, finder);
}

bool IsResolved(const Section& section) {
  return section.label.kind == AddressKind::kRaw ||
         (section.label.kind == AddressKind::kFileOffset && section.paths.empty() &&
          section.origin != Origin::kBranchStacks);
}

}  // namespace

std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label) {
  // A module's paths are resolved afterwards, once they are at the addresses that it is linked for.
  if (label.kind == AddressKind::kModuleOffset) return std::nullopt;
  const Binary& binary = finder.Find(label.name());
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
    walkers.Walk(path, count);
  }
  walkers.Finish();
}

BranchList Resolve(BranchList list, BinaryFinder& finder) {
  for (Section& section : list.TakeSections()) {
    if (!IsResolved(section)) ResolveIfFound(section, finder);
    list.Add(std::move(section));
  }
  return list;
}

}  // namespace etmprof
