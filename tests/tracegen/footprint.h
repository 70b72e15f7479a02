#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tracegen {

// What one run did in the file with this name: "INSTRUCTIONS TAKEN_BRANCHES PAGES", with 4 KiB
// pages. The file may have several executable segments, as BOLT's output does. `until` is the
// file offset of a function whose first start ends the count. `with_misses` adds those of the whole
// process in a 32 KiB instruction cache with 64-byte lines, and in a TLB of 48 entries.
std::string Footprint(const std::filesystem::path& flow, const std::string& name,
                      std::optional<uint64_t> until, bool with_misses);

}  // namespace tracegen
