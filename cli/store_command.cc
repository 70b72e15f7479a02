#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "pipeline/checks.h"
#include "pipeline/write_lists.h"
#include "report/wording.h"

namespace etmprof {
namespace {

void TrimAndReport(StoredList& list, Weight share) {
  uint64_t instructions = 0, paths = 0, left = 0;
  for (BranchList* part : list.Parts()) {
    const Losses before = part->TotalLosses();
    Trim(*part, share);
    const Losses after = part->TotalLosses();
    AddTo(instructions, after[Loss::kTrimmed] - before[Loss::kTrimmed]);
    AddTo(paths, after[Loss::kTrimmedPaths] - before[Loss::kTrimmedPaths]);
    AddTo(left, part->TotalInstructions());
  }
  PrintLine(fmt::format("Trimmed {} and {}; {} are left.", Quantity(instructions, "instructions"),
                        Quantity(paths, "unresolved paths"), Quantity(left, "instructions")));
}

// Stacks, and some kinds of trace, need the binaries while they are decoded.
bool LacksWhatNeededBinaries(const BranchList& sum, bool keeps_stacks) {
  const Losses losses = sum.TotalLosses();
  const auto is_unresolved = [](const Section& section) { return !section.paths.empty(); };
  return losses[Loss::kNeedsBinary] || losses[Loss::kUnknownReturn] ||
         (keeps_stacks && (!sum.HasStacks() || std::ranges::any_of(sum.sections(), is_unresolved)));
}

void Announce(const WrittenLists& written, const std::string& output) {
  PrintLine(IsFolderOutput(output)
                ? fmt::format("Wrote {} in {}.", Quantity(written.lists, "branch lists"), output)
                : fmt::format("Wrote {} ({}).", output, Quantity(written.bytes, "bytes")));
  for (const std::filesystem::path& path : written.removed)
    PrintLine(fmt::format("Removed {}, whose counts have aged away or moved.", path.string()));
}

}  // namespace

bool RunStore(const Request& read, const StoreFlags& flags) {
  Session session(Plan::ForBranchList(read));
  Pipeline& pipeline = session.pipeline();
  StoredList sum = pipeline.Sum();
  CheckList(sum, pipeline);
  if (flags.kept_share) TrimAndReport(sum, *flags.kept_share);

  bool is_repairable = false;
  sum.WithAllCounts([&](const BranchList& all) {
    session.AddStats(all);
    is_repairable = LacksWhatNeededBinaries(all, read.keeps_stacks);
  });
  Announce(WriteLists(std::move(sum), pipeline), read.output);
  return is_repairable;
}

}  // namespace etmprof
