#pragma once

#include <mutex>

#include "binary/symdir_index.h"
#include "io/binary_name.h"

namespace etmprof {

// A binary may be two files: one with the code and one with the debug info.
struct Binary {
  std::shared_ptr<const ElfFile> code;   // Null if it was not found.
  std::shared_ptr<const ElfFile> debug;  // Null if no copy has debug info. May be `code`.
  // What `debug` shares with other binaries after `dwz -m`, if it does, and that was found.
  std::shared_ptr<const ElfFile> supplement;
  // A file with the recorded name but another build id, for the message that explains a miss.
  std::shared_ptr<const ElfFile> other_build;

  // Two files with other code that match by name equally well. Then neither is taken.
  std::vector<std::string> rivals;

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

  // The answers live as long as the finder.
  const Binary& Find(const BinaryName& name, Need need = Need::kCode);
  // For a file that is at hand.
  Binary WithDebugInfo(const std::shared_ptr<const ElfFile>& code);
  const ApkMatch& FindApk(const std::string& recorded_path);

  // Whether the file is among those that it searches, or has opened.
  bool Reads(FileId file);

  // Where Find() looks, for messages.
  std::string Places() const;

 private:
  using File = SymdirIndex::File;

  std::shared_ptr<const ElfFile> Open(const File& found);
  Binary Search(const BinaryName& name, Need need);
  Binary SearchByBuildId(const BinaryName& name, Need need);
  void Consider(const File& found, const std::string& build_id, Binary& binary);
  Binary SearchByName(const BinaryName& name);
  Binary ChooseAmong(SymdirIndex::Files files, const std::string& recorded_apk);
  SymdirIndex::Files NamesakesOf(const BinaryName& name) const;
  void FollowLinks(Binary& binary);
  std::shared_ptr<const ElfFile> FollowDebugLink(const ElfFile& code);
  std::shared_ptr<const ElfFile> FollowSupplementLink(const ElfFile& debug);

  const Options options_;
  const SymdirIndex index_;
  std::mutex mutex_;
  std::map<std::pair<BinaryName, Need>, Binary> answers_;
  std::map<std::string, ApkMatch> apks_;
  // An app's path differs on every device, so many names lead to the same search and the same file.
  std::map<std::string, Binary> by_build_id_;
  std::map<std::tuple<const File* const*, size_t, std::string>, Binary> by_name_;
  std::map<std::pair<std::filesystem::path, const ElfFile*>, std::weak_ptr<const ElfFile>> opened_;
  std::set<FileId> read_;
};

}  // namespace etmprof
