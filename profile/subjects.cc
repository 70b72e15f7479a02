#include "profile/subjects.h"

#include <fmt/format.h>

#include "branchlist/graded_losses.h"
#include "io/error.h"
#include "profile/build_family.h"
#include "profile/build_warnings.h"
#include "symbolize/code/before_bolt.h"
#include "symbolize/code/missing_binary.h"
#include "symbolize/counts/probes.h"
#include "symbolize/counts/symbolize.h"
#include "symbolize/lines/unseen.h"
#include "symbolize/stacks/nested_profile.h"

namespace etmprof {
namespace {

constexpr double kUsualUncovered = 0.1;  // Start-up code and the PLT.

void RequireCounts(const Section& section, BinaryFinder& finder) {
  // What was resolved elsewhere is only a part, and a part would pass for the whole.
  if (section.losses[Loss::kMissingBinary] ||
      (section.label.kind != AddressKind::kFileOffset && section.label.kind != AddressKind::kRaw))
    throw Error("{}", ExplainMissing(section.label, finder));
  if (section.losses[Loss::kNeedsBinary] && section.ranges.empty())
    throw Error("{}", ExplainNeededWhileDecoding(section.label));
  // A sample of a branch that leaves the binary says nothing of the code that led there.
  if (section.ranges.empty() && section.losses == Losses())
    throw Error("has too few samples for an estimate. Record for longer, or merge more recordings");
  if (section.ranges.empty()) {
    const LossInfo cause = section.losses.MainCause().first;
    throw Error("has no trace left ({}). {}", cause.name, cause.advice);
  }
}

void AddSource(Subject& subject, const SymbolizeOptions& options, const BinaryFinder& finder,
               std::vector<std::string>& warnings) {
  const Section& section = *subject.section;
  const Binary& binary = subject.execution->binary();
  if (binary.code->machine() == Machine::kOther) {
    throw Error(
        "is not Arm code, and only address-level formats are written for it. Use --format autofdo");
  }
  if (!binary.debug && !options.by_probes) {
    throw Error(
        "has no debug info in {}. Build it with -g and the rest of `etmprof flags`, and add the "
        "unstripped file with --symdir, or use --format autofdo",
        binary.code->path());
  }
  const DebugFiles files = DebugFiles::Of(binary, finder, options.threads);
  if (options.by_context && section.contexts.empty()) {
    throw Error(
        "{}",
        subject.translated
            ? "was rewritten by BOLT, and its stacks are not the original's. Leave --stacks out"
            : "has no stacks. Give its recordings or a list from `etmprof decode --stacks`, or "
              "leave --stacks out");
  }
  Symbolized symbolized = options.by_context
                              ? SymbolizeContexts(section, *subject.execution, files, options)
                              : Symbolize(*subject.execution, files, options);
  if (symbolized.profile.functions.empty()) {
    if (symbolized.problems.empty())
      symbolized.problems.emplace_back("Build it with -g and the rest of `etmprof flags`");
    throw Error("has no debug info for the code that ran, in {}: {}",
                (binary.debug ? binary.debug : binary.code)->path(),
                fmt::join(symbolized.problems, "; "));
  }
  for (const std::string& problem : symbolized.problems) {
    warnings.push_back(fmt::format("{}: {}", section.label.path, problem));
  }

  if (symbolized.uncovered > kUsualUncovered) {
    warnings.push_back(
        fmt::format("{}: {:.0f}% of what ran has no debug info, and is not in the profile",
                    section.label.path, 100 * symbolized.uncovered));
  }
  subject.source = std::move(symbolized.profile);
  if (options.for_gcc) return;
  for (const std::string& warning : WarningsOfBuild(symbolized.blind_spots))
    warnings.push_back(fmt::format("{}: {}", section.label.path, warning));
}

// A profile holds probes or lines, so in a binary that has both the larger part wins.
bool PrefersProbes(const Subject& subject, std::vector<std::string>& warnings) {
  const double share = ShareWithProbes(*subject.execution);
  const bool by_probes = share > 0.5 || (share > 0 && !subject.execution->binary().debug);
  if (share > 0 && (!by_probes || 1 - share > kUsualUncovered)) {
    warnings.push_back(fmt::format(
        "{}: {:.0f}% of what ran has pseudo-probes, and clang can use only {} of it. Build all or "
        "none with -fpseudo-probe-for-profiling",
        subject.section->label.path, 100 * share, by_probes ? "that part" : "the rest"));
  }
  return by_probes;
}

void UndoBolt(Subject& subject, Format::Needs needs, BinaryFinder& finder,
              std::vector<std::string>& warnings) {
  using enum Format::Needs;
  const Binary& rewritten = subject.execution->binary();
  TranslatedCounts counts;
  try {
    subject.before_bolt = &FindBinaryBeforeBolt(rewritten, finder);
    if (needs == kTracedCode) return;
    counts = CountsBeforeBolt(*subject.execution, *subject.before_bolt);
  } catch (const Error&) {
    // BOLT keeps the symbols true, and debug info too if it keeps that at all.
    if (needs == kTracedCode || needs == kSymbols || rewritten.debug) return;
    throw;
  }
  auto& [section, untranslated] = counts;
  section.label = subject.section->label;
  if (constexpr double kUsualUntranslated = 0.01; untranslated > kUsualUntranslated) {
    warnings.push_back(
        fmt::format("{}: {:.0f}% of what ran is in functions that {} has no symbol for, and is not "
                    "in the profile",
                    section.label.path, 100 * untranslated, subject.before_bolt->code->path()));
  }
  subject.translated = std::make_unique<Section>(std::move(section));
  subject.section = subject.translated.get();
  subject.execution = std::make_unique<Execution>(*subject.section, *subject.before_bolt);
}

Subject Prepare(const Section& section, const Format& format, const ProfileOptions& options,
                BinaryFinder& finder, std::vector<std::string>& warnings) {
  using enum Format::Needs;
  RequireCounts(section, finder);
  if (format.needs == kAddresses) return {&section};
  if (section.label.kind == AddressKind::kRaw) {
    throw Error("is a memory image, which has no symbols or debug info. Use --format autofdo");
  }
  const Binary& binary = finder.Find(section.label.name(), BinaryFinder::Need::kDebugInfo);
  if (!binary.code) throw Error("{}", ExplainMissing(section.label, finder));
  if (format.needs == kSymbols && !binary.fullest().has_symbols()) {
    throw Error("has no symbol table in {}. Add the unstripped file with --symdir",
                binary.code->path());
  }
  Subject subject{&section, std::make_unique<Execution>(section, binary)};
  if (subject.execution->runs().empty()) {
    throw Error("ran nothing that lies in the code of {}. Add the build that ran with --symdir",
                binary.code->path());
  }
  if (binary.code->IsRewrittenByBolt()) UndoBolt(subject, format.needs, finder, warnings);
  if (format.check) format.check(subject);
  if (format.is_by_function()) {
    const bool by_probes = format.needs == kLinesOrProbes && PrefersProbes(subject, warnings);
    const SymbolizeOptions symbolize{.by_probes = by_probes,
                                     .by_context = options.by_context,
                                     .for_gcc = format.needs == kLines,
                                     .threads = options.threads};
    AddSource(subject, symbolize, finder, warnings);
  }
  return subject;
}

// A symbol list says that what is not in the profile never ran. Only whole trace shows that.
std::set<std::string> GapsIn(const BranchList& list, const Selection& selection) {
  std::set<std::string> families, gaps;
  for (const Subject& subject : selection.subjects)
    families.insert(FamilyNameOf(subject.section->label.path));
  Losses losses = list.totals.losses;
  for (const Section& section : list.sections()) {
    if (!families.contains(FamilyNameOf(section.label.path))) continue;
    losses.Add(section.losses);
    if (section.HasSamples()) gaps.insert("samples");
  }
  for (const auto& [cause, count] : losses.Rows()) {
    if (cause.severity == Severity::kWarning || cause.name.starts_with("trimmed"))
      gaps.emplace(cause.name);
  }
  for (const GradedLoss& loss : GradedLosses(list)) {
    if (loss.large_share) gaps.emplace(loss.cause.name);
  }
  return gaps;
}

// By default there is no list where it would show the names that --md5 hides, or for a kernel,
// since a recording starts after it has booted.
void ListFunctionsThatNeverRan(const BranchList& list, const ProfileOptions& options,
                               Selection& selection) {
  const bool is_user_code = std::ranges::all_of(selection.subjects, [](const Subject& subject) {
    return subject.section->label.role == Role::kUser;
  });
  if (!options.symbol_list.value_or(is_user_code && !options.md5)) return;
  if (const std::set<std::string> gaps = GapsIn(list, selection); gaps.empty()) {
    for (Subject& subject : selection.subjects)
      subject.source.never_run = FunctionsThatNeverRan(*subject.execution);
  } else if (options.symbol_list) {
    selection.warnings.push_back(
        fmt::format("--symbol-list is not written, since the trace has gaps ({}), and a function "
                    "that ran in one would be taken for cold",
                    fmt::join(gaps, ", ")));
  }
}

}  // namespace

Selection SelectSubjects(const BranchList& list, const Format& format,
                         const ProfileOptions& options, std::span<const Binary> targets,
                         BinaryFinder& finder) {
  std::vector<const Section*> sections;
  for (const Section& section : list.sections()) {
    if (section.HasTrace()) sections.push_back(&section);
  }
  std::ranges::stable_sort(sections, {}, [](const Section* s) { return s->label.path; });

  Selection selection;
  std::vector<CoveredBinary> selected;
  std::set<std::string> unwanted;
  for (const Section* section : sections) {
    const bool is_wanted =
        targets.empty() || std::ranges::any_of(targets, [&](const Binary& target) {
          return MayBeBuildOf(section->label, target);
        });
    try {
      selection.subjects.push_back(Prepare(*section, format, options, finder, selection.warnings));
      selected.push_back({section, selection.subjects.back().execution.get()});
    } catch (const Error& error) {
      if (is_wanted) {
        selection.refusals.push_back(Describe(section->label) + " " + error.what());
      } else {
        unwanted.insert(FamilyNameOf(section->label.path));
      }
    }
  }
  if (!unwanted.empty()) {
    selection.notes.push_back(
        fmt::format("Other binaries are left out, as they or their debug info were not found: {}.",
                    fmt::join(unwanted, ", ")));
  }
  if (format.write == WriteLlvmBinary) ListFunctionsThatNeverRan(list, options, selection);
  if (format.write == WriteLcov && !selected.empty()) {
    if (std::string note = NoteOnUnseen(list, selected); !note.empty())
      selection.notes.push_back(std::move(note));
  }
  return selection;
}

}  // namespace etmprof
