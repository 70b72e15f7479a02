#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tracegen {

// What one run did in the file with this name: "INSTRUCTIONS TAKEN_BRANCHES PAGES", with 4 KiB
// pages. The file may have several executable segments, as BOLT's output does. `until` is the
// file offset of a function whose first start ends the count.
std::string Footprint(const std::filesystem::path& flow, const std::string& name,
                      std::optional<uint64_t> until);

}  // namespace tracegen
