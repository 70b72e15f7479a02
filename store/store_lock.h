#pragma once

#include <filesystem>
#include <functional>

namespace etmprof {

// Keeps other etmprof commands, and other threads, from writing one file or any file of a folder.
// The system releases it however the program ends.
//
// It is on a hidden file of our own, since a script may already hold `flock` on the store itself.
class StoreLock {
 public:
  // An empty `name` stands for the whole folder. `on_wait` is called if another has the lock.
  StoreLock(const std::filesystem::path& folder, const std::filesystem::path& name,
            const std::function<void()>& on_wait);
  StoreLock(const StoreLock&) = delete;
  ~StoreLock();

 private:
  const std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace etmprof
