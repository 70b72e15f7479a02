#include "cli/commands.h"
#include "cli/listing_flags.h"
#include "cli/messages.h"
#include "cli/page_output.h"
#include "cli/read_flags.h"
#include "cli/session.h"
#include "io/output_file.h"
#include "pipeline/checks.h"
#include "report/overview_json.h"
#include "report/overview_text.h"
#include "report/wording.h"

namespace etmprof {
namespace {

struct ReportFlags : ListingFlags {
  ReportFlags() : ListingFlags{.rows = 20} {}

  std::string annotated;
  std::string callers_of;
  bool shows_source = false;
};

// A function that a flag can name.
struct Candidate {
  size_t index;
  std::string_view name, symbol;
  std::span<const FunctionSymbol> aliases;
};

std::span<const FunctionSymbol> AliasesOf(const Overview& overview, size_t index) {
  const Overview::Function& function = overview.functions[index];
  return overview.binaries[function.binary].examined->execution->symbols().At(
      function.symbol->address);
}

// Those with exactly this name, if there are any, and otherwise those that have it in their name.
std::vector<size_t> Named(const std::vector<Candidate>& candidates, const std::string& wanted) {
  std::vector<size_t> exact, partial;
  for (const auto& [index, name, symbol, aliases] : candidates) {
    if (symbol == wanted || name == wanted || name.starts_with(wanted + "(") ||
        std::ranges::count(aliases, wanted, &FunctionSymbol::name))
      exact.push_back(index);
    if (name.find(wanted) != name.npos) partial.push_back(index);
  }
  return exact.empty() ? partial : exact;
}

std::vector<size_t> FunctionsNamed(const Overview& overview, const std::string& name) {
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < overview.functions.size(); ++i) {
    const Overview::Function& f = overview.functions[i];
    if (f.symbol) candidates.push_back({i, f.name, f.symbol->name, AliasesOf(overview, i)});
  }
  std::vector<size_t> named = Named(candidates, name);
  if (named.empty())
    throw Error(
        "no function that ran has '{}' in its name. `etmprof report --top 1000` lists them; they "
        "need --symdir",
        name);
  return named;
}

std::vector<size_t> FramesNamed(const Overview& overview, const StackTotals& stacks,
                                const std::string& name) {
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < stacks.functions.size(); ++i) {
    const CallTree::Function& f = stacks.tree.functions[i];
    if (!stacks.functions[i].inclusive) continue;
    candidates.push_back({i, f.name, f.linkage_name});
    if (const auto flat = stacks.functions[i].flat)
      candidates.back().aliases = AliasesOf(overview, *flat);
  }
  std::ranges::stable_sort(candidates, std::greater(), [&](const Candidate& candidate) {
    return stacks.functions[candidate.index].inclusive;
  });
  return Named(candidates, name);
}

// Those that --annotate names, or for JSON beside a page the hottest.
std::vector<size_t> FunctionsToAnnotate(const Overview& overview, const ReportFlags& flags) {
  std::vector<size_t> chosen;
  if (!flags.annotated.empty()) {
    chosen = FunctionsNamed(overview, flags.annotated);
  } else if (flags.json && !flags.html.empty()) {
    for (size_t i = 0; i < overview.functions.size(); ++i) {
      if (overview.functions[i].symbol) chosen.push_back(i);
    }
  }
  chosen.resize(std::min(chosen.size(), flags.rows));
  return chosen;
}

void AddAnnotations(const std::vector<size_t>& chosen, const ReportFlags& flags,
                    Annotator& annotator, Overview& overview) {
  for (const size_t index : chosen) {
    const Overview::Function& function = overview.functions[index];
    Annotation annotation =
        annotator.Annotate(*overview.binaries[function.binary].examined, *function.symbol);
    if (!flags.annotated.empty() && annotation.instructions.empty())
      throw Error("{} is not Arm code, and cannot be annotated. Use `perf annotate`",
                  function.name);
    if (flags.shows_source && annotation.source.empty())
      throw Error("{}, or leave --source out", annotation.source_problem);
    overview.annotations.emplace_back(index, std::move(annotation));
  }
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
  const std::vector<size_t> named = FunctionsNamed(overview, flags.callers_of);
  for (const size_t index : FirstOf(named, flags.rows)) all.push_back(FlatCallers(overview, index));
  return all;
}

std::string ReportText(const Overview& overview, const BranchList& list,
                       const std::vector<Callers>& callers, const ReportFlags& flags) {
  if (flags.json) return OverviewJson(overview, list, callers);
  const Colours colours = ColoursFor(stdout);
  std::string text = CallersText(callers, overview, flags.rows, colours);
  if (!flags.html.empty()) return text;
  if (!flags.annotated.empty())
    return text + (text.empty() ? "" : "\n") +
           AnnotationsText(overview, flags.shows_source, colours);
  if (callers.empty()) return OverviewText(overview, list, flags.rows, colours);
  return text;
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

  Annotator annotator(flags.source_folders);
  const std::vector<size_t> annotated = FunctionsToAnnotate(overview, flags);
  AddAnnotations(annotated, flags, annotator, overview);
  std::string page;
  if (!flags.html.empty()) {
    page = ReportPage(ProfileForPage(session, list, overview), stacks, annotated, flags.given_rows,
                      annotator);
  }

  for (const auto& source : annotator.SourcesRead()) pipeline.guard().NoteRead(source);
  if (!flags.html.empty()) pipeline.outputs().Add(flags.html, std::move(page));
  session.AddStats(list);
  session.PrintAndCommit(ReportText(overview, list, callers, flags));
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
  AddListing(command, flags);
  command.callback([&] {
    run.read.output = flags.html;
    run.read.keeps_stacks |= !flags.callers_of.empty();
    RunReport(run.read, flags);
  });
}

}  // namespace etmprof
