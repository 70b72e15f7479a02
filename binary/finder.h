#pragma once

#include <mutex>

#include "binary/symdir_index.h"

namespace etmprof {

// A binary may be two files: one with the code and one with the debug info.
struct Binary {
  std::shared_ptr<const ElfFile> code;   // Null if it was not found.
  std::shared_ptr<const ElfFile> debug;  // Null if no copy has debug info. May be `code`.
  // A file with the recorded name but another build id, for the message that explains a miss.
  std::shared_ptr<const ElfFile> other_build;

  // The file to take symbols from.
  const ElfFile& fullest() const { return debug && !code->has_symbols() ? *debug : *code; }
};

// Finds binaries by build id, then by recorded path. Safe to use from several threads.
class BinaryFinder {
 public:
  struct Options {
    std::vector<std::filesystem::path> symdirs;
    bool allows_other_build = false;
    bool only_symdirs = false;
  };
  // Debug info is fetched from a server only for those who need it.
  enum class Need { kCode, kDebugInfo };

  explicit BinaryFinder(Options options);

  // `build_id` is empty if none was recorded. The answer lives as long as the finder.
  const Binary& Find(const std::string& recorded_path, const std::string& build_id,
                     Need need = Need::kCode);

  std::vector<PackedLibrary> LibrariesIn(const std::string& recorded_apk) const {
    return index_.LibrariesIn(recorded_apk);
  }

  // Where Find() looks, for messages.
  std::string Places() const;

 private:
  std::shared_ptr<const ElfFile> Open(const SymdirIndex::File& found) const;
  Binary Search(const std::string& recorded_path, const std::string& build_id, Need need) const;
  Binary SearchByBuildId(const std::string& recorded_path, const std::string& build_id,
                         Need need) const;
  std::shared_ptr<const ElfFile> FollowDebugLink(const ElfFile& code) const;

  const Options options_;
  const SymdirIndex index_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::string, Need>, Binary> answers_;
  mutable std::map<std::pair<std::filesystem::path, const ElfFile*>, std::weak_ptr<const ElfFile>>
      opened_;
};

}  // namespace etmprof
