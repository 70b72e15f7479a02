#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "branchlist/branch_list.h"

namespace etmprof {

// Gives each binary a different name directly in the folder.
std::vector<std::filesystem::path> NamesInFolder(const std::filesystem::path& folder,
                                                 const std::vector<SectionLabel>& labels,
                                                 std::string_view extension);

}  // namespace etmprof
