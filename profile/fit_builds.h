// A list has the counts of many builds and programs, and a compiler's profile is for one.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "profile/build_family.h"

namespace etmprof {

// Leaves each family's builds only counts that may be summed by function name. If it has a target,
// those are of the functions that are unchanged there. If not, they are of those that its builds
// agree on, and it throws if they disagree on a warm one. Gives a note of what was left out.
std::vector<std::string> FitBuilds(std::span<BuildFamily> families, const BinaryFinder& finder);

// With targets, drops the other programs, and what cannot share the targets' file. Throws if two
// programs are left. Gives notes of what was left out.
std::vector<std::string> KeepOneProgram(std::vector<BuildFamily>& families);

}  // namespace etmprof
