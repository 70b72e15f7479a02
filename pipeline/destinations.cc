#include "pipeline/destinations.h"

#include <algorithm>

#include "branchlist/blist_file.h"
#include "io/archive.h"
#include "io/error.h"
#include "io/output_file.h"
#include "pipeline/input_list.h"
#include "pipeline/read_input.h"

namespace etmprof {

namespace fs = std::filesystem;

namespace {

void RequireFolderOf(std::string_view flag, const std::string& path) {
  std::error_code error;
  if (path.empty() || IsStream(path) || fs::is_directory(fs::absolute(path).parent_path(), error))
    return;
  throw Error("{} {}: cannot be written, since its folder does not exist. Make it first", flag,
              path);
}

bool HoldsLists(const fs::path& output) {
  std::error_code error;
  if (!fs::is_directory(output, error))
    return FileId::Of(output) && fs::file_size(output, error) > 0;
  return std::ranges::any_of(fs::directory_iterator(output, error), [](const auto& entry) {
    return entry.path().extension() == ".blist";
  });
}

// LLVM opens these by itself.
bool IsSplitDebugInfo(const fs::path& path) {
  return (path.extension() == ".dwo" || path.extension() == ".dwp") && TryOpenElf(path);
}

}  // namespace

Destinations::Destinations(const Request& request, Output kind, const Observer& observer)
    : request_(request),
      kind_(kind),
      observer_(observer),
      folder_(IsFolderOutput(request.output) ? request.output : ""),
      files_(folder_) {
  if (IsSameFile(request.stats, request.output))
    throw Error("-o and --stats both name {}. Give each its own file", request.stats);
  if (!request.stats.empty() && IsFolderOutput(request.stats))
    throw Error("--stats {}: cannot be written, since it is a folder. Name a file", request.stats);
  if (folder_.empty()) RequireFolderOf("-o", request.output);
  if (!folder_.empty() && kind == Output::kBranchList) LockFolder();
  RequireFolderOf("--stats", request.stats);
  FindInputs();

  // A list that does not exist yet needs the lock too: another command may be about to make it.
  const auto is_output = [&](const NamedInput& input) {
    return fs::path(input.path).filename() == fs::path(request.output).filename()
               ? IsSameFile(input.path, request.output)
               : Replaces(input.path);
  };
  const auto will_hold_output = [&](const NamedInput& argument) {
    std::error_code error;
    return fs::is_directory(argument.path, error) &&
           RealPath(request.output)
               .native()
               .starts_with((fs::canonical(argument.path, error) / "").native());
  };
  const bool is_input = std::ranges::any_of(inputs_, is_output);
  if (folder_.empty() && kind != Output::kOther && !IsStream(request.output) &&
      (is_input || std::ranges::any_of(request.Arguments(), will_hold_output))) {
    const fs::path list = RealPath(request.output);
    Lock(list.parent_path(), list.filename(), lock_);
    if (!is_input) FindInputs();  // It may have been made meanwhile.
  }
  for (const NamedInput& input : inputs_) {
    if (const auto id = FileId::Of(input.path)) input_files_.insert(*id);
    if (!folder_.empty() && request.has_filter() && kind == Output::kBranchList &&
        Replaces(input.path)) {
      throw Error(
          "{} is both input and output, and --binary or --build-id would drop some of its lists. "
          "Filter the other inputs first, or write to another folder",
          request.output);
    }
    if (request.normalizes && Replaces(input.path)) {
      throw Error(
          "--normalize would shrink {} to the size of one device, and replace it. Normalise the "
          "new inputs first, then merge the result in",
          input.path);
    }
  }
  for (const NamedInput& argument : request.Arguments()) {
    if (const auto id = FileId::Of(argument.path)) named_files_.insert(*id);
  }
  RequireNoSlip();
  RequireUnread(request.output);
  RequireUnread(request.stats);
  if (const auto id = request.output == "-" ? std::nullopt : FileId::Of(request.output);
      id && kind != Output::kOther && input_files_.contains(*id) && !named_files_.contains(*id) &&
      IsBranchList(MapFile(request.output).view)) {
    observer.on_warning(fmt::format(
        "the earlier {} is among the inputs, so its counts are added again", request.output));
  }
}

Destinations::MadeFolder::~MadeFolder() {
  std::error_code error;
  if (!path.empty()) fs::remove(path, error);
}

void Destinations::Lock(const fs::path& folder, const fs::path& name,
                        std::optional<StoreLock>& lock) const {
  lock.emplace(folder, name, [&] {
    observer_.on_note(
        fmt::format("Waiting for another command that writes {}.", (folder / name).string()));
  });
}

void Destinations::LockFolder() {
  std::error_code error;
  if (!fs::exists(folder_, error)) made_.path = folder_;
  fs::create_directories(folder_, error);
  if (error) {
    throw Error("{}: the folder cannot be made: {}. Choose another -o", folder_.string(),
                error.message());
  }
  Lock(folder_, "", lock_);
  OutputSet::Recover(folder_);
}

void Destinations::FindInputs() {
  std::vector<NamedInput> arguments = request_.Arguments();
  for (NamedInput& argument : arguments) {
    if (argument.path.starts_with('@')) NoteRead(argument.path.substr(1));
    // Standard input was opened before the lock was taken, so it may be an older list.
    if (argument.path == "-" && request_.output != "-" && FileId::Of("-") &&
        FileId::Of("-") == FileId::Of(request_.output))
      argument.path = request_.output;
  }
  for (const std::string symdir : request_.search.symdirs) {
    if (symdir.starts_with('@')) NoteRead(symdir.substr(1));
  }
  NoteRead(request_.digests_to_skip);

  std::set<fs::path> whole;
  inputs_ = ExpandInputs(arguments, [&](const fs::path& folder) {
    if (!whole.insert(folder).second || !OutputSet::IsUnfinished(folder)) return;
    std::optional<StoreLock> lock;
    Lock(folder, "", lock);
    OutputSet::Recover(folder);
  });
  // The stored list is not filtered, so it must be the one that counts if it has a duplicate.
  if (request_.has_filter())
    std::ranges::stable_partition(inputs_,
                                  [&](const NamedInput& input) { return Replaces(input.path); });
}

// With a slip in the stored list's name, it would be skipped as a missing upload and then replaced.
void Destinations::RequireNoSlip() const {
  if (kind_ == Output::kOther || request_.output == "-") return;
  for (const NamedInput& argument : request_.Arguments()) {
    std::error_code error;
    if (argument.path == "-" || argument.path.starts_with('@') || fs::exists(argument.path, error))
      continue;
    if (!HoldsLists(request_.output) ||
        std::ranges::any_of(inputs_, [&](const NamedInput& input) { return Replaces(input.path); }))
      return;
    throw Error(
        "{} does not exist, and {} is not an input, so what it holds would be lost. Check the "
        "name, "
        "or remove the output first",
        argument.path, request_.output);
  }
}

void Destinations::RequireUnread(const fs::path& output) {
  const auto id = output == "-" ? std::nullopt : FileId::Of(output);
  if (!id) return;
  const auto refuse = [&](std::string_view what) {
    throw Error("{} is {} that is being read, and would be lost. Write to another file",
                output.string(), what);
  };
  if ((finder_ && finder_->Reads(*id)) || IsSplitDebugInfo(output)) refuse("a binary");
  if (other_files_.contains(*id)) refuse("a file");
  if (!input_files_.contains(*id)) return;

  const SharedBytes file = MapFile(output);
  if (IsBranchList(file.view) && !IsArchive(file.view)) {
    // Only a branch list may take the place of a branch list, whose counts it then has.
    const bool keeps_counts =
        kind_ == Output::kBranchList || (kind_ == Output::kSimpleperfList && !IsBlist(file.view));
    if (!keeps_counts || output == request_.stats) refuse("a branch list");
  } else if (IsRecognised(file.view) || IsArchive(file.view) || !request_.programs.empty()) {
    refuse("a recording or archive");
  } else if (named_files_.contains(*id) && !Replaces(output)) {
    refuse("a file");  // One that merely lies in a folder of inputs is an earlier run's output.
  }
}

bool Destinations::Replaces(const fs::path& input) const {
  std::error_code error;
  if (folder_.empty()) return input != "-" && fs::equivalent(input, request_.output, error);
  return input.extension() == ".blist" &&
         fs::equivalent(fs::absolute(input).parent_path(), folder_, error);
}

void Destinations::NoteRead(const fs::path& path) {
  const std::scoped_lock lock(mutex_);
  if (const auto id = FileId::Of(path)) other_files_.insert(*id);
}

void Destinations::NoteBinariesOf(BinaryFinder& finder) {
  finder_ = &finder;
  RequireUnread(request_.output);
  RequireUnread(request_.stats);
}

void Destinations::Add(const fs::path& path, std::string content) {
  RequireUnread(path);
  if (!IsStream(path) && !outputs_.insert(RealPath(path)).second)
    throw Error("{} would be written twice. Give each output its own file", path.string());
  files_.Add(path, std::move(content));
}

void Destinations::Commit() {
  if (!folder_.empty() && !lock_) LockFolder();
  files_.Commit();
  made_.path.clear();
}

bool IsSameFile(const std::string& one, const std::string& other) {
  return !one.empty() && !other.empty() && one != "/dev/null" && RealPath(one) == RealPath(other);
}

bool IsFolderOutput(const std::string& output) {
  std::error_code error;
  return output.ends_with('/') || (output != "-" && fs::is_directory(output, error));
}

}  // namespace etmprof
