#include "cli/commands.h"
#include "cli/listing_flags.h"
#include "cli/messages.h"
#include "cli/page_output.h"
#include "cli/read_flags.h"
#include "cli/session.h"
#include "pipeline/checks.h"
#include "report/comparison.h"

namespace etmprof {
namespace {

struct DiffFlags : ListingFlags {
  DiffFlags() : ListingFlags{.rows = 10} {}

  std::string before, after;
  double least_overlap = 0;
};

struct Side {
  Side(Request read, const std::string& input)
      : flags((read.inputs = {input}, std::move(read))),
        session(Plan::ForCounts(flags), Session::Voice::kQuiet),
        list((RequirePageIsNoInput(session, flags.output), CheckedCounts(session.pipeline()))),
        binaries(ExaminedBinary::AllIn(list, session.pipeline().finder())) {
    if (flags.demands.every_binary) RequireEveryBinary(list, session.pipeline().finder());
    if (std::ranges::none_of(binaries, &ExaminedBinary::instructions))
      throw Error("{}: none of its binaries was found, so it has no counts. Add them with --symdir",
                  input);
  }

  const Request flags;
  Session session;
  const BranchList list;
  const std::vector<std::unique_ptr<ExaminedBinary>> binaries;
};

void AddPage(Side& before, Side& after, const Comparison& comparison, const DiffFlags& flags) {
  const Overview old_overview(before.binaries), new_overview(after.binaries);
  Annotator annotator(flags.source_folders);
  std::string page = DiffPage({ProfileForPage(before.session, before.list, old_overview),
                               ProfileForPage(after.session, after.list, new_overview)},
                              comparison, flags.given_rows, annotator);
  OverwriteGuard& guard = after.session.pipeline().guard();
  for (const auto& source : annotator.SourcesRead()) guard.NoteRead(source);
  // The page must not replace what the other side read either.
  guard.NoteBinariesOf(before.session.pipeline().finder());
  guard.NoteBinariesOf(after.session.pipeline().finder());
  after.session.pipeline().outputs().Add(flags.html, std::move(page));
}

void RunDiff(const Request& read, const DiffFlags& flags) {
  Side before(read, flags.before), after(read, flags.after);
  const Comparison comparison(before.binaries, after.binaries);
  if (!flags.html.empty()) AddPage(before, after, comparison, flags);
  const Comparison::Lists lists = {&before.list, &after.list};
  after.session.PrintAndCommit(flags.json ? comparison.Json(lists)
                               : flags.html.empty()
                                   ? comparison.Text(lists, flags.rows, ColoursFor(stdout))
                                   : "");
  if (!flags.html.empty()) PrintLine(fmt::format("Wrote {}.", flags.html));
  const bool is_under = comparison.overlap < flags.least_overlap;
  if (flags.least_overlap > 0 &&
      (!comparison.missing_binaries.empty() ||
       (is_under && comparison.overlap + comparison.uncompared >= flags.least_overlap))) {
    throw Error(
        "--fail-under cannot judge what was not compared. Add the unstripped binaries with "
        "--symdir, or choose with --binary");
  }
  if (is_under) {
    throw Error(
        "the overlap, {:g}, is under {:g}. The functions that gained and lost most show why",
        comparison.overlap, flags.least_overlap);
  }
}

}  // namespace

void AddDiff(CLI::App& app, Invocation& run) {
  static DiffFlags flags;
  CLI::App& command =
      *app.add_subcommand("diff",
                          "etmprof diff old/ new/ --symdir builds/ --binary app --fail-under 0.9\n"
                          "Compare two sets of inputs, across builds too");
  command.add_option("OLD", flags.before, "A recording, list, folder, archive or @LISTFILE")
      ->required();
  command.add_option("NEW", flags.after, "Another")->required();
  AddReadFlags(command, run.read);
  command.remove_option(command.get_option("--stats"));
  command.add_flag("--normalize", run.read.normalizes, "Scale each input to the same size")
      ->group(kMore);
  AddShare(command, "--fail-under", flags.least_overlap,
           "Fail if the overlap is less, such as 0.9");
  AddListing(command, flags);
  command.callback([&] {
    run.read.output = flags.html;
    RunDiff(run.read, flags);
  });
}

}  // namespace etmprof
