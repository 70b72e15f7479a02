#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/session.h"
#include "io/output_file.h"
#include "pipeline/checks.h"
#include "pipeline/destinations.h"
#include "report/overview_json.h"
#include "report/overview_text.h"
#include "report/wording.h"

namespace etmprof {
namespace {

using Binaries = std::vector<std::unique_ptr<ExaminedBinary>>;

// Those with exactly this name, if there are any, and otherwise those that have it in their name.
std::vector<size_t> FunctionsNamed(const Overview& overview, const std::string& name) {
  std::vector<size_t> exact, partial;
  for (size_t i = 0; i < overview.functions.size(); ++i) {
    const Overview::Function& f = overview.functions[i];
    if (!f.symbol) continue;
    if (f.symbol->name == name || f.name == name || f.name.starts_with(name + "("))
      exact.push_back(i);
    if (f.name.find(name) != name.npos) partial.push_back(i);
  }
  if (partial.empty() && exact.empty())
    throw Error(
        "no function that ran has '{}' in its name. `etmprof report --top 1000` lists them; they "
        "need --symdir",
        name);
  return exact.empty() ? partial : exact;
}

std::vector<size_t> HottestFunctions(const Overview& overview) {
  constexpr uint64_t kLargestShown = 64 << 10;
  std::vector<size_t> hottest;
  for (size_t i = 0; i < overview.functions.size(); ++i) {
    const FunctionSymbol* symbol = overview.functions[i].symbol;
    if (symbol && symbol->size <= kLargestShown) hottest.push_back(i);
  }
  return hottest;
}

void AddAnnotations(const Binaries& binaries, const ReportFlags& flags, Overview& overview) {
  if (flags.annotated.empty() && flags.html.empty()) return;
  const auto chosen = flags.annotated.empty() ? HottestFunctions(overview)
                                              : FunctionsNamed(overview, flags.annotated);
  for (const size_t index : FirstOf(chosen, flags.rows)) {
    const Overview::Function& function = overview.functions[index];
    const Annotation& annotation =
        overview.annotations
            .emplace_back(
                index, Annotate(*binaries[function.binary], *function.symbol, flags.source_folders))
            .second;
    if (!flags.annotated.empty() && annotation.instructions.empty())
      throw Error("{} is not Arm code, and cannot be annotated. Use `perf annotate`",
                  function.name);
    if (!flags.shows_source || !annotation.source.empty()) continue;
    if (annotation.source_file.empty())
      throw Error("{} has no debug info. Build it with -g, or leave --source out", function.name);
    throw Error("{} was not found. Add its folder with --source-dir", annotation.source_file);
  }
}

}  // namespace

void RunReport(const Request& read, const ReportFlags& flags) {
  Session session(read, Output::kOther, Session::Voice::kQuiet);
  Pipeline& pipeline = session.pipeline();
  Destinations& destinations = pipeline.destinations();
  for (const NamedInput& input : destinations.inputs()) {
    if (!flags.html.empty() && destinations.Replaces(input.path))
      throw Error("--html {} is an input, and would be lost. Write to another file", flags.html);
  }
  const BranchList list = pipeline.Sum();
  if (read.demands.every_binary) RequireEveryBinary(list, pipeline.finder());
  const Binaries binaries = ExaminedBinary::AllIn(list, pipeline.finder());
  Overview overview(binaries);
  AddAnnotations(binaries, flags, overview);
  for (const auto& [function, annotation] : overview.annotations)
    destinations.NoteRead(annotation.source_read);

  if (!flags.html.empty()) destinations.Add(flags.html, OverviewHtml(overview, list));
  session.AddStats(list);
  std::string text;
  if (flags.json) {
    text = OverviewJson(overview, list);
  } else if (flags.html.empty()) {
    const Colours colours = ColoursFor(stdout);
    text = flags.annotated.empty() ? OverviewText(overview, list, flags.rows, colours)
                                   : AnnotationsText(overview, flags.shows_source, colours);
  }
  session.PrintAndCommit(text);
  if (!flags.html.empty()) PrintLine(fmt::format("Wrote {}.", flags.html));
}

}  // namespace etmprof
