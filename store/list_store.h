#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "store/store_lock.h"

namespace etmprof {

// Whether -o asks for a file for each binary.
bool IsFolderOutput(const std::string& output);

// The file or folder that a command writes, which may be a rolling list: one that it also reads.
// Whoever has locked it keeps other commands out until it ends.
class ListStore {
 public:
  using Say = std::function<void(const std::string&)>;

  // `say` is told when it must wait.
  ListStore(const std::string& output, Say say);
  // Removes a folder that it made, if that is still empty.
  ~ListStore();

  // Empty unless the output is one.
  const std::filesystem::path& folder() const { return folder_; }
  // Whether the file is the output, or a branch list in its folder.
  bool Holds(const std::filesystem::path& file) const;
  bool IsEmpty() const;

  // A folder is made if need be, and is put back as it was before any merge that was killed.
  void Lock();
  // The same for a folder that is only read, and only if a merge there is unfinished.
  void Recover(const std::filesystem::path& folder) const;

 private:
  std::function<void()> OnWaitFor(const std::filesystem::path& path) const;

  const std::filesystem::path output_, folder_;
  const Say say_;
  bool has_made_folder_ = false;
  std::optional<StoreLock> lock_;
};

}  // namespace etmprof
