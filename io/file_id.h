#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace etmprof {

// The same for all names of one regular file.
struct FileId {
  uint64_t device;
  uint64_t inode;

  // "-" is standard input. None if there is no regular file.
  static std::optional<FileId> Of(const std::filesystem::path& path);

  auto operator<=>(const FileId&) const = default;
};

// Where the path leads, through all links. Nothing need be there yet.
std::filesystem::path RealPath(const std::filesystem::path& path);

}  // namespace etmprof
