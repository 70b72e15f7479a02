#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "io/error.h"

namespace etmprof {

// Throws, with errno as the cause, unless writing to the path succeeded.
void RequireWritten(bool succeeded, const std::filesystem::path& path);

bool WriteAll(int descriptor, std::string_view content);

// Makes the file appear whole or not at all: an earlier file stays until the new one is on disk.
// "-" is standard output, and a device or FIFO is written in place.
void WriteOutput(const std::filesystem::path& path, std::string_view content);

// Whether the path is "-", an open descriptor, a device or a FIFO.
bool IsStream(const std::filesystem::path& path);

// Writes lines to standard output as they come, a block at a time.
class LinePrinter {
 public:
  void operator()(std::string_view line);
  void Flush();
  size_t lines() const { return lines_; }

 private:
  std::string held_;
  size_t lines_ = 0;
};

}  // namespace etmprof
