#pragma once

#include <filesystem>
#include <string>

namespace tracegen {

// What one run did in the file with this name: "INSTRUCTIONS TAKEN_BRANCHES PAGES", with 4 KiB
// pages. The file may have several executable segments, as BOLT's output does.
std::string Footprint(const std::filesystem::path& flow, const std::string& name);

}  // namespace tracegen
