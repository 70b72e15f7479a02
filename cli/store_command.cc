#include "cli/messages.h"
#include "cli/output_names.h"
#include "cli/session.h"
#include "io/error.h"
#include "io/output_file.h"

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
void WriteEachBuild(BranchList list, const fs::path& folder, bool has_own_ledger) {
  std::map<std::string, BranchList> builds;
  for (Section& section : list.TakeSections()) {
    BranchList& build = builds[BuildKey(section.label)];
    build.Add(std::move(section));
  }
  ListNames names(folder);
  OutputSet files;
  if (has_own_ledger) {
    files.Add(folder / "ledger.blist", SerializeBlist(list));
  } else {
    builds.begin()->second.ledger = list.ledger;
  }
  for (const auto& [key, build] : builds)
    files.Add(names.For(build.sections()[0].label), SerializeBlist(build));
  files.Commit();
  PrintLine(
      fmt::format("Wrote {} in {}.", Quantity(builds.size(), "branch lists"), folder.string()));
  if (const size_t others = names.unused()) {
    PrintWarning(fmt::format("{} also has {} from an earlier run, left as before", folder.string(),
                             Quantity(others, "branch lists")));
  }
}

}  // namespace

void RunStore(const ReadFlags& read, const StoreFlags& flags) {
  Session session(read);
  BranchList list = session.Read(Session::Unresolved::kKeep);
  session.ReportMissingBinaries(list);
  if (flags.kept_share) {
    const Losses before = list.TotalLosses();
    Trim(list, *flags.kept_share);
    ReportTrimming(list, before);
  }
  const std::string stats = session.Stats(list);
  if (IsFolderOutput(read.output)) {
    WriteEachBuild(std::move(list), read.output, read.is_partial);
  } else {
    const std::string file = SerializeBlist(list);
    WriteOutput(read.output, file);
    PrintLine(fmt::format("Wrote {} ({}).", read.output, Quantity(file.size(), "bytes")));
  }
  if (!read.stats.empty()) WriteOutput(read.stats, stats);
}

}  // namespace etmprof
