#include "resolve/kernel/copy_walker.h"

#include "branchlist/tables.h"
#include "resolve/resolve.h"

namespace etmprof {

CopyWalker::CopyWalker(const CopiedText& copy, std::vector<Section>& sections) : copy_(copy) {
  for (Section& section : sections) {
    for (const CopiedText::Mapping& mapping : copy.mappings) {
      if (mapping.path == section.label.path) mappings_[&section] = &mapping;
    }
  }
}

void CopyWalker::Walk(Section& section, const Counts<Path>& paths) {
  const uint64_t bias = mappings_.at(&section)->bias;
  Section walked;
  for (auto [path, count] : paths) {
    path.start += bias;
    if (path.ending == Ending::kAddress || path.ending == Ending::kException) path.next += bias;
    // A sync point can end a module's path anywhere in a callee, which is then no mismatch.
    if (path.ending == Ending::kOutside && section.label.role == Role::kModule)
      path.ending = Ending::kGap;
    if (copy_.code.From(path.start).empty()) {
      walked.losses.Add(Loss::kUnmapped, count);
    } else {
      walked.paths.Add(path, count);
    }
  }
  ResolvePaths(walked, copy_.code);

  // The image's recorded size may take in its modules.
  const auto place_of = [&](uint64_t address) {
    Place place;
    for (const auto& [owner, mapping] : mappings_) {
      const bool holds = address - mapping->first.value <= mapping->last - mapping->first;
      if (holds && (!place.section || owner->label.role == Role::kModule))
        place = {owner, address - mapping->bias};
    }
    return place;
  };
  for (const auto& [range, count] : walked.ranges) {
    if (Section* owner = place_of(range.first).section) {
      owner->origin |= Origin::kTrace;
      AddTo(owner->instructions, Times((range.last - range.first) / 4 + 1, count));
    }
  }
  AddTo(section.fitting_paths, walked.fitting_paths);
  section.losses.Add(walked.losses);
  MoveCounts(walked, place_of);
}

}  // namespace etmprof
