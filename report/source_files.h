#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/input_file.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

// Finds and reads the source that was compiled, each file once.
class SourceFiles {
 public:
  struct Source {
    std::filesystem::path path;  // Where it was found.
    SharedBytes bytes;
    std::vector<std::string_view> lines;
  };
  struct Found {
    const Source* source = nullptr;
    std::string problem;  // Why there is none, and what to do.
    std::string doubt;    // Why it may not be what was compiled.
  };

  // Where the debug info has code. The column counts bytes from 1, and is 0 if it is not known.
  struct Place {
    uint32_t line, column;
  };

  // Source is looked for under each of `folders`, then where it was compiled.
  explicit SourceFiles(std::span<const std::filesystem::path> folders) : folders_(folders) {}

  // Only a file with the MD5 that the compiler noted will do. GCC notes none, nor does clang in
  // much C++. Then the file that best fits `function` and its `code` is taken, unless it cannot be
  // the one.
  Found Find(const SourceFile& file, const DebugFunction::Scope& function,
             std::span<const Place> code, const std::filesystem::path& binary);

  // Those that were passed over too.
  const std::vector<std::filesystem::path>& paths_read() const { return paths_read_; }

 private:
  struct Candidates {
    std::vector<Source> sources;
    std::string problem;
  };

  Candidates Read(const SourceFile& file);

  const std::span<const std::filesystem::path> folders_;
  std::map<std::pair<std::string, std::string>, Candidates> files_;  // By path and MD5.
  std::vector<std::filesystem::path> paths_read_;
};

}  // namespace etmprof
