// Which binaries are builds of one program or library.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "profile/format.h"

namespace etmprof {

// The builds of one binary that ran.
struct BuildFamily {
  std::string name;  // Its file name, without a library's version.
  bool is_program = false;
  std::vector<Subject> builds;
  const Binary* target = nullptr;  // The build that --for names, which need not have run.
};

// "libz.so" for /lib/libz.so.1.3.
std::string FamilyNameOf(const std::string& path);

// Going by its build id and its name alone.
bool MayBeBuildOf(const SectionLabel& label, const Binary& target);

// Whether the subject's counts are of that very build.
bool IsOfBuild(const Subject& subject, const Binary& build);

// Throws if two targets are builds of one binary that ran.
std::vector<BuildFamily> GroupBuilds(std::vector<Subject> subjects, std::span<const Binary> targets,
                                     const BinaryFinder& finder);

}  // namespace etmprof
