#pragma once

#include <functional>
#include <string>
#include <vector>

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Settles which binary each of one input's sections is about: splits an APK's into its libraries,
// and gives a section without a build id that of the file which its name finds. `warn` is told of
// matches by name that may be wrong.
std::vector<Section> Identify(std::vector<Section> sections, BinaryFinder& finder,
                              const std::function<void(const std::string&)>& warn);

}  // namespace etmprof
