#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace etmprof {

// Refuses, before any work is done, outputs that would destroy a recording or each other.
void CheckDestinations(const ReadFlags& flags, const std::vector<std::filesystem::path>& inputs);

// Whether -o asks for a file for each binary.
bool IsFolderOutput(const std::string& output);

// Makes the folder, and gives each binary a different name directly in it.
std::vector<std::filesystem::path> NamesInFolder(const std::filesystem::path& folder,
                                                 const std::vector<SectionLabel>& labels,
                                                 std::string_view extension);

}  // namespace etmprof
