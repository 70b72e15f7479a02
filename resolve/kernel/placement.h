#pragma once

#include <optional>
#include <vector>

#include "branchlist/branch_list.h"
#include "resolve/file_offsets.h"
#include "resolve/kernel/readings.h"

namespace etmprof {

inline constexpr uint64_t kPage = 4096;  // The smallest that a kernel may have.

// Whether it is like what is left of a PLT entry after an interrupt or a sync point.
bool MayBeInPlt(const Path& path);

// None if the path starts in no code.
std::optional<PlacedPath> PlacePath(const Path& path, uint32_t binary, const Placement& placement);

// How the section's binary lay in memory: as the recording says or, failing that, as its paths fit.
// A section that was merged from several boots can have several. None if it cannot be told.
std::vector<Placement> FindPlacements(const Section& section, uint32_t binary, PatchedGraph& graph);

}  // namespace etmprof
