#pragma once

#include <functional>
#include <mutex>

#include "binary/debuginfod.h"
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

  auto operator<=>(const Binary&) const = default;
};

// Finds binaries by build id, then by recorded path. Safe to use from several threads.
class BinaryFinder {
 public:
  struct Options {
    std::vector<std::filesystem::path> symdirs;
    bool allows_other_build = false;
    bool only_symdirs = false;
    bool trusts_recorded_paths = false;  // The recording is being made here.
    // Is told whenever a build id leaves this machine.
    std::function<void(const std::string&)> on_note = [](const std::string&) {};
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

  // Each device has its own paths, so there is no end to the questions. The answers are few.
  template <class Question, class Answer>
  class Answers {
   public:
    const Answer& Get(const Question& question, const auto& search) {
      if (const auto known = recent_.find(question); known != recent_.end()) return *known->second;
      if (constexpr size_t kMostRecent = 4096; recent_.size() == kMostRecent) recent_.clear();
      return *(recent_[question] = &*distinct_.insert(search()).first);
    }

   private:
    std::map<Question, const Answer*> recent_;
    std::set<Answer> distinct_;
  };

  std::shared_ptr<const ElfFile> Open(const File& found);
  Binary Search(const BinaryName& name, Need need);
  Binary SearchByBuildId(const BinaryName& name, Need need);
  void Consider(const File& found, const std::string& build_id, Binary& binary);
  Binary SearchByName(const BinaryName& name);
  Binary ChooseAmong(SymdirIndex::Files files, const std::string& recorded_apk);
  SymdirIndex::Files NamesakesOf(const BinaryName& name) const;
  std::optional<std::filesystem::path> Fetch(const std::string& build_id, ServedFile file);
  void FollowLinks(Binary& binary);
  std::shared_ptr<const ElfFile> FollowDebugLink(const ElfFile& code);
  std::shared_ptr<const ElfFile> FollowSupplementLink(const ElfFile& debug);

  const Options options_;
  const SymdirIndex index_;
  std::mutex mutex_;
  Answers<std::pair<BinaryName, Need>, Binary> answers_;
  Answers<std::string, ApkMatch> apks_;
  std::map<std::pair<std::string, ServedFile>, std::optional<std::filesystem::path>> fetched_;
  // An app's path differs on every device, so many names lead to the same search and the same file.
  std::map<std::string, Binary> by_build_id_;
  std::map<std::tuple<const File* const*, size_t, std::string>, Binary> by_name_;
  std::map<std::pair<std::filesystem::path, const ElfFile*>, std::weak_ptr<const ElfFile>> opened_;
  std::set<FileId> read_;
};

}  // namespace etmprof
