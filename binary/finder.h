#pragma once

#include <absl/container/flat_hash_map.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace etmprof {

// A binary may be two files: one with the code and one with the debug info.
struct Binary {
  std::shared_ptr<const ElfFile> code;   // Null if it was not found.
  std::shared_ptr<const ElfFile> debug;  // Null if no copy has debug info. May be `code`.
  // A file with the recorded name but another build id, for the message that explains a miss.
  std::shared_ptr<const ElfFile> other_build;
};

// Finds binaries by build id, then by recorded path. Safe to use from several threads.
class BinaryFinder {
 public:
  struct Options {
    std::vector<std::filesystem::path> symdirs;
  };

  explicit BinaryFinder(Options options) : options_(std::move(options)) {}

  // `build_id` is empty if none was recorded. The answer lives as long as the finder.
  const Binary& Find(const std::string& recorded_path, const std::string& build_id);

  // Where Find() looks, for messages.
  std::string Places() const;

 private:
  using Paths = std::vector<std::filesystem::path>;

  void Index(const std::filesystem::path& symdir);
  Paths ByName(const std::filesystem::path& recorded_path);
  Binary Search(const std::string& recorded_path, const std::string& build_id);

  const Options options_;
  std::mutex mutex_;
  bool indexed_ = false;
  absl::flat_hash_map<std::string, Paths> by_build_id_;
  absl::flat_hash_map<std::string, Paths> by_name_;
  std::map<std::pair<std::string, std::string>, Binary> answers_;
};

}  // namespace etmprof
