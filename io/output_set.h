#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace etmprof {

// So that a power cut cannot take back a change of names in it.
void SyncFolder(const std::filesystem::path& folder);

// Outputs that change together or not at all. A file keeps its mode, and a symbolic link stays and
// is written through.
class OutputSet {
 public:
  // The files directly in `folder`, if one is given, are all old or all new even after a kill, once
  // Recover() has run. The caller must hold that folder's StoreLock.
  explicit OutputSet(std::filesystem::path folder = {}) : folder_(std::move(folder)) {}

  void Add(std::filesystem::path path, std::string content) {
    changes_.push_back({std::move(path), std::move(content)});
  }
  void Remove(std::filesystem::path path) { changes_.push_back({std::move(path), std::nullopt}); }

  // If it throws, no file has changed. Streams cannot be taken back, so they are written first.
  void Commit();

  // Whether a commit in the folder is under way, or was killed.
  static bool IsUnfinished(const std::filesystem::path& folder);
  // Takes back a commit that was killed.
  static void Recover(const std::filesystem::path& folder);

  // Throws now if a file could surely not be put there later.
  static void RequireWritable(const std::filesystem::path& path);

 private:
  struct Change {
    std::filesystem::path path;
    std::optional<std::string> content;  // None to remove the file.
  };

  void CommitFiles() const;

  const std::filesystem::path folder_;
  std::vector<Change> changes_;
};

}  // namespace etmprof
