#include "branchlist/blist_file.h"
#include "cli/destinations.h"
#include "cli/messages.h"
#include "cli/session.h"
#include "io/error.h"
#include "io/output_file.h"
#include "pipeline/output_names.h"
#include "report/wording.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

void ReportTrimming(const BranchList& list, const Losses& before) {
  const Losses after = list.TotalLosses();
  PrintLine(fmt::format(
      "Trimmed {} and {}; {} are left.",
      Quantity(after[Loss::kTrimmed] - before[Loss::kTrimmed], "instructions"),
      Quantity(after[Loss::kTrimmedPaths] - before[Loss::kTrimmedPaths], "unresolved paths"),
      Quantity(list.TotalInstructions(), "instructions")));
}

// Merging the files gives the list again, so the ledger goes into only one of them.
void WriteEachBuild(BranchList list, const ReadFlags& flags, std::set<fs::path> replaced) {
  const fs::path folder = flags.output;
  std::map<std::string, BranchList> builds;
  for (Section& section : list.TakeSections()) {
    BranchList& build = builds[BuildKey(section.label)];
    build.Add(std::move(section));
  }
  ListNames names(folder);
  OutputSet files;
  std::vector<fs::path> written;
  const auto add = [&](const fs::path& path, const BranchList& content) {
    files.Add(path, SerializeBlist(content));
    written.push_back(path);
    replaced.erase(path.filename());
  };
  if (flags.is_partial) {
    add(folder / "ledger.blist", list);
  } else {
    builds.begin()->second.ledger = list.ledger;
  }
  for (const auto& [key, build] : builds) add(names.For(build.sections().begin()->label), build);
  files.Commit();
  PrintLine(
      fmt::format("Wrote {} in {}.", Quantity(builds.size(), "branch lists"), folder.string()));
  for (const auto& [key, path] : names.unused()) {
    std::error_code error;
    const auto is_this = [&](const fs::path& other) { return fs::equivalent(path, other, error); };
    if (!replaced.erase(path.filename())) {
      PrintWarning(fmt::format("{} is from an earlier run, and was left as it is", path.string()));
    } else if (std::ranges::none_of(written, is_this)) {  // It may be behind a link.
      fs::remove(path);
      PrintLine(fmt::format("Removed {}, whose counts have aged away or moved.", path.string()));
    }
  }
  for (const fs::path& name : replaced) {
    PrintWarning(
        fmt::format("{} is now part of the other lists in its folder. Move it away, or "
                    "merging the folder will count it twice",
                    (folder / name).string()));
  }
}

// The names of the inputs that are lists in the output folder.
std::set<fs::path> ReplacedLists(const ReadFlags& flags, const std::vector<NamedInput>& inputs) {
  std::set<fs::path> names;
  for (const NamedInput& input : inputs) {
    if (IsReplacedByOutput(input.path, flags.output)) names.insert(fs::path(input.path).filename());
  }
  if (!names.empty() && (!flags.binary_regex.empty() || !flags.build_ids.empty())) {
    throw Error(
        "{} is both input and output, and --binary or --build-id would drop some of its lists. "
        "Filter the other inputs first, or write to another folder",
        flags.output);
  }
  return names;
}

}  // namespace

void RunStore(const ReadFlags& read, const StoreFlags& flags) {
  const bool is_split = IsFolderOutput(read.output);
  Session session(read);
  const std::set<fs::path> replaced =
      is_split ? ReplacedLists(read, session.named_inputs()) : std::set<fs::path>();
  BranchList list = session.Read(Session::Unresolved::kKeep);
  session.ReportMissingBinaries(list);
  if (flags.kept_share) {
    const Losses before = list.TotalLosses();
    Trim(list, *flags.kept_share);
    ReportTrimming(list, before);
  }
  const std::string stats = session.Stats(list);
  if (is_split) {
    WriteEachBuild(std::move(list), read, replaced);
  } else {
    const std::string file = SerializeBlist(list);
    WriteOutput(read.output, file);
    PrintLine(fmt::format("Wrote {} ({}).", read.output, Quantity(file.size(), "bytes")));
  }
  if (!read.stats.empty()) WriteOutput(read.stats, stats);
}

}  // namespace etmprof
