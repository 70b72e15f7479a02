#pragma once

#include "profile/format.h"

namespace etmprof {

struct Selection {
  std::vector<Subject> subjects;  // By path.
  // Each names a binary that the format cannot be written for, the cause and the next step.
  std::vector<std::string> refusals;
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
};

// Prepares each binary that ran for the format. The list must outlive the result. If there are
// `targets`, a binary that is no build of theirs is no loss, and is only noted.
Selection SelectSubjects(const BranchList& list, const Format& format,
                         const ProfileOptions& options, std::span<const Binary> targets,
                         BinaryFinder& finder);

}  // namespace etmprof
