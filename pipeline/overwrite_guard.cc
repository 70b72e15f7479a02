#include "pipeline/overwrite_guard.h"

#include <algorithm>

#include "branchlist/blist_file.h"
#include "io/archive.h"
#include "io/error.h"
#include "pipeline/read_input.h"

namespace etmprof {
namespace {

namespace fs = std::filesystem;

// LLVM opens these by itself.
bool IsSplitDebugInfo(const fs::path& path) {
  return (path.extension() == ".dwo" || path.extension() == ".dwp") && TryOpenElf(path);
}

}  // namespace

OverwriteGuard::OverwriteGuard(const Plan& plan, const ListStore& store,
                               std::span<const NamedInput> inputs)
    : plan_(plan), request_(plan.request), store_(store) {
  for (const NamedInput& input : inputs) {
    if (const auto id = FileId::Of(input.path)) input_files_.insert(*id);
    if (!store.folder().empty() && request_.has_filter() && plan.writes_list() &&
        store.Holds(input.path)) {
      throw Error(
          "{} is both input and output, and --binary or --build-id would drop some of its lists. "
          "Filter the other inputs first, or write to another folder",
          request_.output);
    }
  }
  for (const NamedInput& argument : request_.Arguments()) {
    if (const auto id = FileId::Of(argument.path)) named_files_.insert(*id);
    if (argument.path.starts_with('@')) NoteRead(argument.path.substr(1));
  }
  for (const std::string symdir : request_.search.symdirs) {
    if (symdir.starts_with('@')) NoteRead(symdir.substr(1));
  }
  for (const std::string& file : request_.digests_to_skip) NoteRead(file);

  RequireNoSlip(inputs);
  RequireUnread(request_.output);
  RequireUnread(request_.stats);
}

bool OverwriteGuard::IsOutputReadUnasked() const {
  const auto id = request_.output == "-" ? std::nullopt : FileId::Of(request_.output);
  return id && plan_.writes_list() && input_files_.contains(*id) && !named_files_.contains(*id) &&
         IsBranchList(MapFile(request_.output).view);
}

// With a slip in the stored list's name, it would be skipped as a missing upload and then replaced.
void OverwriteGuard::RequireNoSlip(std::span<const NamedInput> inputs) const {
  if (!plan_.writes_list() || request_.output == "-") return;
  for (const NamedInput& argument : request_.Arguments()) {
    std::error_code error;
    if (argument.path == "-" || argument.path.starts_with('@') || fs::exists(argument.path, error))
      continue;
    if (store_.IsEmpty() || std::ranges::any_of(inputs, [&](const NamedInput& input) {
          return store_.Holds(input.path);
        }))
      return;
    throw Error(
        "{} does not exist, and {} is not an input, so what it holds would be lost. Check the "
        "name, "
        "or remove the output first",
        argument.path, request_.output);
  }
}

void OverwriteGuard::RequireUnread(const fs::path& output) {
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
        plan_.writes == Plan::Writes::kBranchList ||
        (plan_.writes == Plan::Writes::kSimpleperfList && !IsBlist(file.view));
    if (!keeps_counts || output == request_.stats) refuse("a branch list");
  } else if (IsRecognised(file.view) || IsArchive(file.view) || !request_.programs.empty()) {
    refuse("a recording or archive");
  } else if (named_files_.contains(*id) && !store_.Holds(output)) {
    refuse("a file");  // One that merely lies in a folder of inputs is an earlier run's output.
  }
}

void OverwriteGuard::NoteRead(const fs::path& path) {
  const std::scoped_lock lock(mutex_);
  if (const auto id = FileId::Of(path)) other_files_.insert(*id);
}

void OverwriteGuard::NoteBinariesOf(BinaryFinder& finder) {
  finder_ = &finder;
  RequireUnread(request_.output);
  RequireUnread(request_.stats);
}

}  // namespace etmprof
