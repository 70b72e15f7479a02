#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace etmprof {

// Makes the file appear whole or not at all: an earlier file stays until the new one is on disk.
// "-" is standard output, and a device or FIFO is written in place.
void WriteOutput(const std::filesystem::path& path, std::string_view content);

// Whether the path is "-", a device or a FIFO.
bool IsStream(const std::filesystem::path& path);

// Writes lines to standard output as they come, a block at a time.
class LinePrinter {
 public:
  void operator()(std::string_view line);
  void Flush();

 private:
  std::string held_;
};

}  // namespace etmprof
