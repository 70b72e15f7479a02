#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/read_flags.h"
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

void AddStore(CLI::App& app, const char* name, const char* about, Invocation& run) {
  static std::optional<Weight> kept_share;
  CLI::App& command = AddReadingCommand(app, name, about, run.read);
  command
      .add_option("-o,--output", run.read.output, "A branch list, or with DIR/ one for each build")
      ->required()
      ->type_name("FILE|DIR/");
  command
      .add_option_function<std::string>(
          "--trim",
          [&](const std::string& text) {
            const auto share = kept_share = Weight::Parse(text);
            if (!share || Weight() < *share)
              throw CLI::ValidationError("--trim", "write a share up to 1, such as 0.999");
          },
          "Keep the hottest part that makes this share, such as 0.999")
      ->type_name("SHARE");
  AddStacks(command, run.read);
  command.add_flag("--partial", run.read.is_partial, "Part of a larger merge: it may be empty")
      ->group(kMore);
  command.callback([&] { RunStore(run.read, kept_share); });
}

}  // namespace

bool RunStore(const Request& read, std::optional<Weight> kept_share) {
  Session session(Plan::ForBranchList(read));
  Pipeline& pipeline = session.pipeline();
  StoredList sum = pipeline.Sum();
  CheckList(sum, pipeline);
  if (kept_share && !pipeline.is_rerun()) TrimAndReport(sum, *kept_share);

  bool is_repairable = false;
  sum.WithAllCounts([&](const BranchList& all) {
    session.AddStats(all);
    is_repairable = LacksWhatNeededBinaries(all, read.keeps_stacks);
  });
  Announce(WriteLists(std::move(sum), pipeline), read.output);
  return is_repairable;
}

void AddDecodeAndMerge(CLI::App& app, Invocation& run) {
  AddStore(app, "decode",
           "etmprof decode perf.data --symdir build/ -o run.blist\n"
           "Decode recordings into a branch list",
           run);
  AddStore(app, "merge",
           "etmprof merge all.blist uploads/ --symdir build/ -o all.blist\n"
           "Sum branch lists into one",
           run);
}

}  // namespace etmprof
