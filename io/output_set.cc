// One rename replaces one file whole. For several, each old file is kept under a hidden name until
// all are in place, and a failure puts them back. A journal lets the next command do that after a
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

constexpr const char *kJournal = ".etmprof-journal", *kFinishedJournal = ".etmprof-finished";

// One change, and the hidden files beside its target that say how far it has got. A journal from
// someone else's folder can do no harm, since nothing is undone without those files.
class Step {
 public:
  Step(const fs::path& path, bool removes, uint64_t commit, uint32_t number)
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

// A journal is the commit's number, and for each step its number, whether it removes, and a name.
std::vector<Step> ReadJournal(const fs::path& path) {
  std::vector<Step> steps;
  if (!FileId::Of(path)) return steps;
  const SharedBytes bytes = MapFile(path);
  ByteReader journal(bytes.view, "the journal");
  for (const uint64_t commit = journal.U64(); !journal.empty();) {
    const uint32_t number = journal.U32();
    const bool removes = journal.U8() != 0;
    steps.emplace_back(path.parent_path() / fs::path(journal.CString()).filename(), removes, commit,
                       number);
  }
  return steps;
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
  const Step trial(path, false, NewCommitNumber(), 0);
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
  std::string journal;
  AppendValues(journal, commit);
  std::vector<Step> steps;
  for (const auto& [path, content] : changes_) {
    if (!folder_.empty() && path == folder_ / path.filename()) {
      AppendValues(journal, static_cast<uint32_t>(steps.size()), !content);
      journal.append(path.filename()).push_back('\0');
    }
    steps.emplace_back(path, !content, commit, steps.size());
  }

  const bool has_journal = !folder_.empty();
  if (has_journal) {
    WriteOutput(folder_ / kJournal, journal);
    SyncFolder(folder_);
  }
  try {
    for (size_t i = 0; i < steps.size(); ++i) {
      if (changes_[i].content) steps[i].Draft(*changes_[i].content);
    }
    for (const Step& step : steps) {
      step.KeepOld(has_journal || steps.size() > 1);
      step.Apply();
    }
    std::set<fs::path> folders;
    for (const Step& step : steps) folders.insert(step.folder());
    std::ranges::for_each(folders, SyncFolder);
    if (has_journal) {
      // This is the moment at which the new set counts.
      RequireWritten(
          rename((folder_ / kJournal).c_str(), (folder_ / kFinishedJournal).c_str()) == 0, folder_);
    }
  } catch (...) {
    for (size_t i = steps.size(); i-- > 0;) steps[i].Undo();
    std::ranges::for_each(steps, &Step::Tidy);
    if (has_journal) unlink((folder_ / kJournal).c_str());
    throw;
  }
  if (has_journal) SyncFolder(folder_);
  std::ranges::for_each(steps, &Step::Tidy);
  if (has_journal) unlink((folder_ / kFinishedJournal).c_str());
}

bool OutputSet::IsUnfinished(const fs::path& folder) {
  return FileId::Of(folder / kJournal).has_value();
}

void OutputSet::Recover(const fs::path& folder) {
  for (const char* name : {kJournal, kFinishedJournal}) {
    const fs::path path = folder / name;
    std::vector<Step> steps = Naming(path.native(), [&] { return ReadJournal(path); });
    std::ranges::reverse(steps);
    if (name == kJournal) std::ranges::for_each(steps, &Step::Undo);
    std::ranges::for_each(steps, &Step::Tidy);
    unlink(path.c_str());
  }
}

}  // namespace etmprof
