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
    std::string problem;  // Why there are none, and what to do.
  };

  // Source is looked for under each of `folders`, then where it was compiled. A file that does not
  // have the MD5 that the compiler noted is passed over.
  explicit SourceFiles(std::span<const std::filesystem::path> folders) : folders_(folders) {}

  const Source& Find(const SourceFile& file);

  // Those that were passed over too.
  const std::vector<std::filesystem::path>& paths_read() const { return paths_read_; }

 private:
  Source Read(const SourceFile& file);

  const std::span<const std::filesystem::path> folders_;
  std::map<std::pair<std::string, std::string>, Source> sources_;  // By path and MD5.
  std::vector<std::filesystem::path> paths_read_;
};

}  // namespace etmprof
