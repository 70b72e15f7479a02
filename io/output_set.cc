// One rename replaces one file whole. For several, each old file is kept under a hidden name until
// all are in place, and a failure puts them back. An undo log lets the next command do that after a
// kill.
#include "io/output_set.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <set>

#include "io/byte_reader.h"
#include "io/file_id.h"
#include "io/input_file.h"
#include "io/output_file.h"

namespace etmprof {
namespace {

namespace fs = std::filesystem;

constexpr const char *kUndoLog = ".etmprof-journal", *kFinishedLog = ".etmprof-finished";

// One change, and the hidden files beside its target that say how far it has got. An undo log from
// someone else's folder can do no harm, since nothing is undone without those files.
class Replacement {
 public:
  Replacement(const fs::path& path, bool removes, uint64_t commit, uint32_t number)
      : path_(path),
        target_(removes ? path : RealPath(path)),
        stem_(target_.parent_path() / fmt::format(".etmprof-{:x}-{}", commit, number)),
        removes_(removes) {}

  void Draft(std::string_view content) const {
    struct stat old{};
    const bool replaces = stat(target_.c_str(), &old) == 0;
    RequireWritten(replaces || errno == ENOENT, path_);
    errno = EISDIR;
    RequireWritten(!replaces || !S_ISDIR(old.st_mode), path_);
    const int file = open(Named(".new").c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          replaces ? 0600 : 0666);
    RequireWritten(file >= 0, path_);
    if (replaces) {
      // Only root may give a file away, but any member may keep its group.
      if (fchown(file, old.st_uid, old.st_gid) != 0) std::ignore = fchown(file, -1, old.st_gid);
      fchmod(file, old.st_mode & ALLPERMS);
    }
    const bool is_written = WriteAll(file, content) && (content.empty() || fdatasync(file) == 0);
    RequireWritten(close(file) == 0 && is_written, path_);
  }

  fs::path folder() const { return fs::absolute(target_).parent_path(); }

  // Not every file system has hard links. A file that is alone is then not moved aside, since a
  // kill would leave its place empty.
  void KeepOld(bool may_move) const {
    const std::string old = Named(".old");
    if (link(target_.c_str(), old.c_str()) == 0) return;
    if (errno != ENOENT && (!may_move || rename(target_.c_str(), old.c_str()) == 0)) return;
    RequireWritten(errno == ENOENT && close(creat(Named(".none").c_str(), 0666)) == 0, path_);
  }

  void Apply() const {
    RequireWritten(removes_ ? unlink(target_.c_str()) == 0 || errno == ENOENT
                            : rename(Named(".new").c_str(), target_.c_str()) == 0,
                   path_);
  }

  // Right at any stage, and when repeated.
  void Undo() const {
    const bool was_absent = access(Named(".none").c_str(), F_OK) == 0;
    const int result =
        was_absent ? unlink(target_.c_str()) : rename(Named(".old").c_str(), target_.c_str());
    RequireWritten(result == 0 || errno == ENOENT, path_);
  }

  void Tidy() const {
    for (const char* ending : {".new", ".old", ".none"}) unlink(Named(ending).c_str());
  }

 private:
  std::string Named(const char* ending) const { return stem_.native() + ending; }

  fs::path path_, target_, stem_;
  bool removes_;
};

uint64_t NewCommitNumber() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

// An undo log is the commit's number, and for each replacement its number, whether it removes, and
// a name.
std::vector<Replacement> ReadUndoLog(const fs::path& path) {
  std::vector<Replacement> replacements;
  if (!FileId::Of(path)) return replacements;
  const SharedBytes bytes = MapFile(path);
  ByteReader undo_log(bytes.view, "the undo log");
  for (const uint64_t commit = undo_log.U64(); !undo_log.empty();) {
    const uint32_t number = undo_log.U32();
    const bool removes = undo_log.U8() != 0;
    replacements.emplace_back(path.parent_path() / fs::path(undo_log.CString()).filename(), removes,
                              commit, number);
  }
  return replacements;
}

// Signals that would end the program wait, so that they leave neither a draft nor half of a set.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t endings;
    sigemptyset(&endings);
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&endings, signal);
    pthread_sigmask(SIG_BLOCK, &endings, &before_);
  }
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

void SyncFolder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;  // One may write in a folder that one cannot list.
  const bool is_synced = fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP;
  close(descriptor);
  RequireWritten(is_synced, folder);
}

void OutputSet::RequireWritable(const fs::path& path) {
  if (IsStream(path)) return;
  const HeldSignals held;
  const Replacement trial(path, false, NewCommitNumber(), 0);
  trial.Draft("");
  trial.Tidy();
}

void OutputSet::Commit() {
  std::erase_if(changes_, [](const Change& change) {
    if (!change.content || !IsStream(change.path)) return false;
    WriteOutput(change.path, *change.content);
    return true;
  });
  CommitFiles();
  changes_.clear();
}

void OutputSet::CommitFiles() const {
  const HeldSignals held;
  const uint64_t commit = NewCommitNumber();
  std::string undo_log;
  AppendValues(undo_log, commit);
  std::vector<Replacement> replacements;
  for (const auto& [path, content] : changes_) {
    if (!folder_.empty() && path == folder_ / path.filename()) {
      AppendValues(undo_log, static_cast<uint32_t>(replacements.size()), !content);
      undo_log.append(path.filename()).push_back('\0');
    }
    replacements.emplace_back(path, !content, commit, replacements.size());
  }

  const bool has_undo_log = !folder_.empty();
  if (has_undo_log) {
    WriteOutput(folder_ / kUndoLog, undo_log);
    SyncFolder(folder_);
  }
  try {
    for (size_t i = 0; i < replacements.size(); ++i) {
      if (changes_[i].content) replacements[i].Draft(*changes_[i].content);
    }
    for (const Replacement& replacement : replacements) {
      replacement.KeepOld(has_undo_log || replacements.size() > 1);
      replacement.Apply();
    }
    std::set<fs::path> folders;
    for (const Replacement& replacement : replacements) folders.insert(replacement.folder());
    std::ranges::for_each(folders, SyncFolder);
    if (has_undo_log) {
      // This is the moment at which the new set counts.
      RequireWritten(rename((folder_ / kUndoLog).c_str(), (folder_ / kFinishedLog).c_str()) == 0,
                     folder_);
    }
  } catch (...) {
    for (size_t i = replacements.size(); i-- > 0;) replacements[i].Undo();
    std::ranges::for_each(replacements, &Replacement::Tidy);
    if (has_undo_log) unlink((folder_ / kUndoLog).c_str());
    throw;
  }
  if (has_undo_log) SyncFolder(folder_);
  std::ranges::for_each(replacements, &Replacement::Tidy);
  if (has_undo_log) unlink((folder_ / kFinishedLog).c_str());
}

bool OutputSet::IsUnfinished(const fs::path& folder) {
  return FileId::Of(folder / kUndoLog).has_value();
}

void OutputSet::Recover(const fs::path& folder) {
  for (const char* name : {kUndoLog, kFinishedLog}) {
    const fs::path path = folder / name;
    std::vector<Replacement> replacements =
        Naming(path.native(), [&] { return ReadUndoLog(path); });
    std::ranges::reverse(replacements);
    if (name == kUndoLog) std::ranges::for_each(replacements, &Replacement::Undo);
    std::ranges::for_each(replacements, &Replacement::Tidy);
    unlink(path.c_str());
  }
}

}  // namespace etmprof
