#include "resolve/split_apk.h"

#include "binary/apk.h"
#include "branchlist/move_counts.h"
#include "io/archive.h"

namespace etmprof {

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
    part.label = {MemberPath(apk.label.path, library->member), library->build_id};
    part.recordings = apk.recordings;
    list.Add(std::move(part));
  }
  if (libraries.empty() || apk.HasTrace() || apk.instructions) list.Add(std::move(apk));
}

}  // namespace etmprof
