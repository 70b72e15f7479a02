#include "etm/resolve.h"

#include "etm/flow/walker.h"

namespace etmprof {

std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label) {
  if (label.kind != AddressKind::kFileOffset) return std::nullopt;
  const Binary& binary = finder.Find(label.path, label.build_id);
  if (!binary.code) return std::nullopt;
  return binary.code->CodeByOffset();
}

void ResolvePaths(Section& section, const Code& code) {
  Walkers walkers(code, section);
  for (const auto& [path, count] : std::exchange(section.paths, {})) {
    walkers.For(path.settings).Walk(path, count);
  }
  walkers.Finish();
}

BranchList Resolve(BranchList list, BinaryFinder& finder) {
  for (Section& section : list.TakeSections()) {
    SectionLabel& label = section.label;
    const bool needs_binary = !section.paths.empty() || label.build_id.empty();
    if (const auto code = needs_binary ? FindCode(finder, label) : std::nullopt) {
      ResolvePaths(section, *code);
      label.build_id = finder.Find(label.path, label.build_id).code->build_id();
    }
    list.Add(std::move(section));
  }
  return list;
}

}  // namespace etmprof
