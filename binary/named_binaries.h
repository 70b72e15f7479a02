// Binaries that the user names, as files or as folders, whether or not they ever ran.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "binary/finder.h"

namespace etmprof {

// The paths, as symdirs. Throws unless each is an ELF file or a folder.
std::vector<std::filesystem::path> RequireBinaryPaths(const std::vector<std::string>& paths);

// Each build once, with its debug info. The paths must be among the finder's symdirs.
std::vector<Binary> NamedBinaries(const std::vector<std::string>& paths, BinaryFinder& finder);

}  // namespace etmprof
