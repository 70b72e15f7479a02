#pragma once

#include <filesystem>
#include <string_view>

namespace etmprof {

// Makes the file appear whole or not at all: an earlier file stays until the new one is on disk.
// "-" is standard output, and a device or FIFO is written in place.
void WriteOutput(const std::filesystem::path& path, std::string_view content);

}  // namespace etmprof
