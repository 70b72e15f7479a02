#include "resolve/resolve.h"

#include "resolve/file_offsets.h"
#include "resolve/split_apk.h"
#include "resolve/walker.h"
#include "resolve/wrong_code.h"

namespace etmprof {
namespace {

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
