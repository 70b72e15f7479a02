#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace etmprof {

// Replaces each @LISTFILE with its lines, and each folder with the inputs under it.
std::vector<std::filesystem::path> ExpandInputs(const std::vector<std::string>& arguments);

}  // namespace etmprof
