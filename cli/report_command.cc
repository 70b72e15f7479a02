#include "cli/commands.h"
#include "cli/listing_flags.h"
#include "cli/messages.h"
#include "cli/page_output.h"
#include "cli/read_flags.h"
#include "cli/session.h"
#include "io/output_file.h"
#include "pipeline/checks.h"
#include "report/named_functions.h"
#include "report/overview_json.h"
#include "report/overview_text.h"
#include "report/summary.h"
#include "report/wording.h"

namespace etmprof {
namespace {

struct ReportFlags : ListingFlags {
  ReportFlags() : ListingFlags{.rows = 20} {}

  std::string annotated;
  std::string callers_of;
  std::string timed;
  bool shows_source = false;
  bool shows_coverage = false;
};

// Those that --annotate names, or for JSON beside a page the hottest.
NamedFunctions FunctionsToAnnotate(const Overview& overview, const ReportFlags& flags) {
  NamedFunctions chosen;
  if (!flags.annotated.empty()) {
    chosen = FunctionsNamed(overview, flags.annotated, InlinedCopies::kAlways);
  } else if (flags.json && !flags.html.empty()) {
    for (size_t i = 0; i < overview.functions.size(); ++i) {
      if (overview.functions[i].symbol) chosen.functions.push_back(i);
    }
  }
  chosen.functions.resize(std::min(chosen.functions.size(), flags.rows));
  chosen.inlined.resize(std::min(chosen.inlined.size(), flags.rows));
  return chosen;
}

void AddAnnotations(const NamedFunctions& chosen, Annotator& annotator, Overview& overview) {
  for (const size_t index : chosen.functions) {
    const Overview::Function& function = overview.functions[index];
    ExaminedBinary& binary = *overview.binaries[function.binary].examined;
    overview.annotations.emplace_back(index, annotator.Annotate(binary, *function.symbol));
  }
  for (const InlinedFunction& function : chosen.inlined) {
    ExaminedBinary& binary = *overview.binaries[function.binary].examined;
    overview.annotations.emplace_back(
        function.copies[0].host,
        annotator.Annotate(binary, function, Annotator::Wanted::kSourceAndInstructions));
  }
}

void CheckAnnotations(const Overview& overview, const ReportFlags& flags) {
  std::set<std::string> cautions;
  for (const auto& [index, annotation] : overview.annotations) {
    if (!flags.annotated.empty() && annotation.instructions.empty())
      throw Error("{} is not Arm code, and cannot be annotated. Use `perf annotate`",
                  overview.functions[index].name);
    if (flags.shows_source && annotation.source.empty())
      throw Error("{}, or leave --source out", annotation.source_problem);
    if ((flags.shows_source || flags.json) && !annotation.source_caution.empty())
      cautions.insert(annotation.source_caution);
  }
  std::ranges::for_each(cautions, PrintWarning);
}

std::vector<Callers> CallersOfNamed(const Overview& overview,
                                    const std::optional<StackTotals>& stacks,
                                    const ReportFlags& flags) {
  std::vector<Callers> all;
  if (flags.callers_of.empty()) return all;
  if (stacks) {
    const std::vector<size_t> frames = FramesNamed(overview, *stacks, flags.callers_of);
    for (const size_t index : FirstOf(frames, flags.rows))
      all.push_back(CallersInStacks(*stacks, index));
    if (!all.empty()) return all;
  }
  const auto [named, inlined] =
      FunctionsNamed(overview, flags.callers_of, InlinedCopies::kIfNoSymbol);
  if (named.empty()) {
    throw Error(
        "{} ran only inlined, as in {}, so only stacks have its callers. Give the recordings, or "
        "lists that `etmprof decode --stacks` made",
        Demangled(inlined[0].symbol), overview.functions[inlined[0].copies[0].host].name);
  }
  for (const size_t index : FirstOf(named, flags.rows)) all.push_back(FlatCallers(overview, index));
  return all;
}

// A page has the latency of the hottest functions too.
Extras ExtrasOf(const Overview& overview, const BranchList& list,
                std::span<const std::unique_ptr<ExaminedBinary>> binaries, const ReportFlags& flags,
                Pipeline& pipeline) {
  Extras extras;
  if (list.HasSpe()) extras.sampling.emplace(binaries);
  if (flags.shows_coverage) extras.coverage.emplace(list, binaries, pipeline.finder());
  if (flags.timed.empty()) return extras;
  constexpr size_t kHottest = 20;
  std::set<std::string> hottest;
  for (const Overview::Function& function :
       FirstOf(overview.functions, flags.html.empty() ? 0 : kHottest)) {
    if (function.symbol) hottest.emplace(function.symbol->name);
  }
  extras.calls = &pipeline.stages().calls();
  extras.latencies = MeasureLatency(pipeline.stages().calls(), flags.timed, hottest);
  return extras;
}

std::string ReportText(const Overview& overview, const BranchList& list,
                       const std::vector<Callers>& callers, const Extras& extras,
                       const ReportFlags& flags) {
  if (flags.json) return OverviewJson(overview, list, callers, extras);
  const Colours colours = ColoursFor(stdout);
  std::string text = CallersText(callers, overview, flags.rows, colours);
  text += extras.Text(flags.rows, colours);
  if (!flags.html.empty()) return text;
  if (list.HasSamples() && !(text.empty() && flags.annotated.empty()))
    text.insert(0, kEstimateNote);
  if (!flags.annotated.empty())
    return text + (text.empty() ? "" : "\n") +
           AnnotationsText(overview, flags.shows_source, colours);
  if (text.empty()) return OverviewText(overview, list, flags.rows, colours, extras.sampling);
  return extras.calls ? text + LossText(list) : text;
}

void RunReport(const Request& read, const ReportFlags& flags) {
  Session session(Plan::ForCounts(read), Session::Voice::kQuiet);
  Pipeline& pipeline = session.pipeline();
  RequirePageIsNoInput(session, flags.html);
  const BranchList list = CheckedCounts(pipeline);
  if (read.demands.every_binary) RequireEveryBinary(list, pipeline.finder());
  const auto binaries = ExaminedBinary::AllIn(list, pipeline.finder());
  Overview overview(binaries);
  std::optional<StackTotals> stacks;
  if (list.HasStacks() && !(flags.html.empty() && flags.callers_of.empty()))
    std::ranges::for_each(stacks.emplace(overview).tree.problems, pipeline.observer().on_warning);
  const std::vector<Callers> callers = CallersOfNamed(overview, stacks, flags);
  const Extras extras = ExtrasOf(overview, list, binaries, flags, pipeline);

  Annotator annotator(flags.source_folders);
  AddAnnotations(FunctionsToAnnotate(overview, flags), annotator, overview);
  CheckAnnotations(overview, flags);
  std::string page;
  if (!flags.html.empty()) {
    page = ReportPage(ProfileForPage(session, list, overview), stacks, extras, flags.given_rows,
                      annotator);
  }

  for (const auto& source : annotator.SourcesRead()) pipeline.guard().NoteRead(source);
  if (!flags.html.empty()) pipeline.outputs().Add(flags.html, std::move(page));
  session.AddStats(list);
  session.PrintAndCommit(ReportText(overview, list, callers, extras, flags));
  if (!flags.html.empty()) PrintLine(fmt::format("Wrote {}.", flags.html));
}

}  // namespace

void AddReport(CLI::App& app, Invocation& run) {
  static ReportFlags flags;
  CLI::App& command =
      AddReadingCommand(app, "report",
                        "etmprof report all.blist --symdir build/ --html report.html\n"
                        "Show what ran, and what was lost",
                        run.read);
  AddStacks(command, run.read);
  CLI::Option* annotate =
      command
          .add_option("--annotate", flags.annotated, "Show a function's disassembly, with counts")
          ->type_name("NAME");
  command.add_flag("--source", flags.shows_source, "Show its source instead")->needs(annotate);
  command.add_option("--callers", flags.callers_of, "Show a function's callers and callees")
      ->type_name("NAME");
  command.add_option("--latency", flags.timed, "Show what each call cost, and why one was slow")
      ->type_name("NAME");
  command.add_flag("--coverage", flags.shows_coverage, "Show what never ran, by source file");
  AddListing(command, flags);
  command.callback([&] {
    run.read.output = flags.html;
    run.read.keeps_calls = !flags.timed.empty();
    run.read.does_without_stacks = !run.read.keeps_stacks;
    run.read.keeps_stacks |= !flags.callers_of.empty();
    RunReport(run.read, flags);
  });
}

}  // namespace etmprof
