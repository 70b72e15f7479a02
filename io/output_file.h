#pragma once

#include <csignal>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/error.h"

namespace etmprof {

// Files that replace their earlier selves only once all are on disk. While it exists, signals that
// would end the program wait, so that they leave neither a draft nor half of the set.
class OutputSet {
 public:
  OutputSet();
  ~OutputSet();

  void Add(const std::filesystem::path& path, std::string_view content);
  void Commit();

 private:
  // Each with the path that it will have.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> drafts_;
  sigset_t signals_before_;
};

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
