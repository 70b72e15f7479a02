#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Adds a section to the list for each of the APK's libraries that ran. If the APK is not found,
// adds its section as it is.
void SplitApk(Section apk, BinaryFinder& finder, BranchList& list);

}  // namespace etmprof
