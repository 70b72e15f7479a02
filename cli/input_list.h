#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace etmprof {

// One path a line, which may have spaces and be in quotes. Lines that start with # are comments.
std::vector<std::string> ReadListFile(const std::string& name);

// Replaces each @LISTFILE with its lines, and each folder with the inputs under it.
std::vector<std::filesystem::path> ExpandInputs(const std::vector<std::string>& arguments);

}  // namespace etmprof
