#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "pipeline/write_lists.h"
#include "report/wording.h"

namespace etmprof {
namespace {

void ReportTrimming(const BranchList& list, const Losses& before) {
  const Losses after = list.TotalLosses();
  PrintLine(fmt::format(
      "Trimmed {} and {}; {} are left.",
      Quantity(after[Loss::kTrimmed] - before[Loss::kTrimmed], "instructions"),
      Quantity(after[Loss::kTrimmedPaths] - before[Loss::kTrimmedPaths], "unresolved paths"),
      Quantity(list.TotalInstructions(), "instructions")));
}

void Announce(const WrittenLists& written, const std::string& output) {
  PrintLine(IsFolderOutput(output)
                ? fmt::format("Wrote {} in {}.", Quantity(written.lists, "branch lists"), output)
                : fmt::format("Wrote {} ({}).", output, Quantity(written.bytes, "bytes")));
  for (const std::filesystem::path& path : written.removed)
    PrintLine(fmt::format("Removed {}, whose counts have aged away or moved.", path.string()));
}

}  // namespace

void RunStore(const Request& read, const StoreFlags& flags) {
  Session session(read, Output::kBranchList);
  Pipeline& pipeline = session.pipeline();
  BranchList sum = pipeline.Sum();
  if (flags.kept_share) {
    const Losses before = sum.TotalLosses();
    Trim(sum, *flags.kept_share);
    ReportTrimming(sum, before);
  }
  session.AddStats(sum);
  Announce(WriteLists(std::move(sum), pipeline), read.output);
}

}  // namespace etmprof
