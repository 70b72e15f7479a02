#include "cli/session.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "cli/destinations.h"
#include "cli/input_sum.h"
#include "cli/messages.h"
#include "cli/read_options.h"
#include "io/build_id.h"
#include "io/output_file.h"
#include "report/misfits.h"
#include "report/stats.h"
#include "resolve/resolve.h"
#include "resolve/wrong_code.h"
#include "symbolize/missing_binary.h"

namespace etmprof {
namespace {

BranchList LosePaths(BranchList list) {
  for (Section& section : list.TakeSections()) {
    section.losses.Add(Loss::kMissingBinary, Sum(std::exchange(section.paths, {})));
    list.Add(std::move(section));
  }
  return list;
}

}  // namespace

Session::Session(const ReadFlags& flags, Voice voice)
    : flags_(flags),
      voice_(voice),
      named_(ExpandInputs(flags)),
      finder_(SearchOptions(flags)),
      binary_regex_(std::make_shared<RE2>(flags.binary_regex)) {}

bool Session::IsWanted(const SectionLabel& label) {
  const bool has_path = flags_.binary_regex.empty() ||
                        RE2::PartialMatch(label.path, *binary_regex_) ||
                        (label.path == kKernelPath && RE2::FullMatch(kKernelFile, *binary_regex_));
  const bool has_id =
      flags_.build_ids.empty() || std::ranges::any_of(flags_.build_ids, [&](const std::string& id) {
        // Stored ids are cut to 20 bytes, and lose their padding.
        return !label.build_id.empty() &&
               PaddedBuildId(label.build_id).starts_with(id.substr(0, 40));
      });
  if (has_path && has_id) return true;
  const std::scoped_lock lock(mutex_);
  passed_over_.insert(flags_.build_ids.empty() ? label.path : Describe(label));
  return false;
}

ReadOptions Session::Options() {
  return {.decode = {.find_code = std::bind_front(FindCode, std::ref(finder_)),
                     .wanted = std::bind_front(&Session::IsWanted, this),
                     .engine = flags_.engine,
                     .threads = flags_.threads},
          .processes = ProcessFilterOf(flags_),
          .libraries_in = std::bind_front(&BinaryFinder::LibrariesIn, &finder_),
          .bare = BareTraceOf(flags_)};
}

void Session::List(const Listing& listing) {
  ReadOptions options = Options();
  options.decode.threads = 1;
  options.decode.piece_size = SIZE_MAX / 2;
  options.decode.listing = &listing;
  ForEachInput([&](Input input) { ReadInput(std::move(input), options); });
}

void Session::ForEachInput(const std::function<void(Input)>& take) const {
  for (const NamedInput& named : named_) {
    OpenInputs(named.path, [&](Input input) {
      const std::string name = input.path;
      Naming(name, [&] { take(std::move(input)); });
    });
  }
}

// Resolving each input on its way in keeps the sum small, and finds the one that has wrong code.
BranchList Session::ReadOne(const ReadOptions& options, Unresolved unresolved, Input input) {
  const bool is_list = IsBranchList(input);
  BranchList list = ReadInput(std::move(input), options);
  for (const Section& section : list.sections()) {
    // A stored list's paths were checked when they were resolved.
    if (!is_list || section.fitting_paths == 0) RequireRightCode(section, finder_);
  }
  if (unresolved != Unresolved::kKeepAll) list = Resolve(std::move(list), finder_);
  return unresolved == Unresolved::kLose ? LosePaths(std::move(list)) : std::move(list);
}

BranchList Session::ReadAll(Unresolved unresolved) {
  CheckDestinations(flags_, named_,
                    unresolved == Unresolved::kLose      ? Output::kOther
                    : unresolved == Unresolved::kKeepAll ? Output::kSimpleperfList
                                                         : Output::kBranchList);
  Progress progress(named_.size());
  ReadOptions options = Options();
  options.decode.keeps_paths = unresolved != Unresolved::kLose;
  options.decode.on_progress = std::bind_front(&Progress::AddBytes, &progress);
  if (unresolved == Unresolved::kKeepAll) options.decode.find_code = DecodeOptions().find_code;
  return InputSum(flags_, std::bind_front(&Session::ReadOne, this, std::cref(options), unresolved),
                  progress)
      .Run(named_, inputs_);
}

BranchList Session::Read(Unresolved unresolved) {
  BranchList list = ReadAll(unresolved);
  if (inputs_.read == 0 && !flags_.is_partial) {
    if (inputs_.skipped.empty())
      throw Error("every input is one that --skip-digests names. Give new ones");
    throw Error("none of the {} inputs could be read. See the warnings above",
                inputs_.skipped.size() + inputs_.duplicates);
  }
  if (voice_ == Voice::kSummary) PrintBlock(Summary(list, inputs_));
  if (flags_.search.only_symdirs) RequireDeclaredBuilds(list);
  ReportMisfits(list);
  // Such trace needed the code that was withheld, and the caller has the right words for that.
  const bool was_withheld =
      unresolved == Unresolved::kKeepAll && list.TotalLosses()[Loss::kNeedsBinary];
  if (!flags_.is_partial && !was_withheld) RequireTrace(list);
  return list;
}

std::string Session::WhyMissing(const SectionLabel& label) {
  return Describe(label) + " " + ExplainMissing(label, finder_);
}

// A build system's files were declared to be used, and nobody would see a warning again.
void Session::RequireDeclaredBuilds(const BranchList& list) {
  for (const Section& section : list.sections()) {
    const Binary& binary = finder_.Find(section.label.path, section.label.build_id);
    if (section.HasTrace() && !binary.code && binary.other_build)
      throw Error("{}", WhyMissing(section.label));
  }
}

void Session::ReportMisfits(const BranchList& list) {
  for (const Section& section : list.sections()) {
    if (section.misfits.empty() || section.label.kind != AddressKind::kFileOffset) continue;
    const Binary& binary = finder_.Find(section.label.path, section.label.build_id);
    const std::string functions = binary.code ? MostMisfitFunctions(section, binary) : "";
    if (!functions.empty())
      PrintWarning(fmt::format("in {}, the paths that do not fit start mostly in {}",
                               section.label.path, functions));
  }
}

void Session::RequireTrace(const BranchList& list) const {
  const auto has_counts = [](const Section& section) {
    return !section.ranges.empty() || !section.paths.empty() ||
           section.losses[Loss::kMissingBinary];
  };
  if (std::ranges::any_of(list.sections(), has_counts)) return;
  if (!passed_over_.empty() && std::ranges::none_of(list.sections(), &Section::HasTrace)) {
    throw Error("{} matches no binary that ran. Choose from: {}",
                flags_.build_ids.empty() ? "--binary '" + flags_.binary_regex + "'" : "--build-id",
                fmt::join(passed_over_, ", "));
  }
  const std::string inputs = fmt::to_string(
      fmt::join(flags_.inputs.empty() ? flags_.weighted_inputs : flags_.inputs, ", "));
  const Losses losses = list.TotalLosses();
  if (losses == Losses()) {
    throw Error(
        "{}: the trace shows no code running. Check the recording's filters and that the program "
        "ran",
        inputs);
  }
  const LossInfo cause = losses.MainCause().first;
  throw Error("{}: no trace is left to count ({}). {}", inputs, cause.name, cause.advice);
}

void Session::ReportRefusals(const std::vector<std::string>& refusals, size_t accepted) const {
  if (accepted == 0 && refusals.size() == 1) throw Error("{}", refusals.front());
  std::ranges::for_each(refusals, PrintWarning);
  if (accepted == 0)
    throw Error("no binary is left to profile. Each warning above gives the next step");
  if (flags_.strict && !refusals.empty()) {
    throw Error(
        "--strict allows no binary to be left out. Follow the warnings above, or choose with "
        "--binary");
  }
}

void Session::ReportMissingBinaries(const BranchList& list) {
  size_t missing = 0;
  for (const Section& section : list.sections()) {
    if (section.losses[Loss::kNeedsBinary]) {
      PrintWarning(
          fmt::format("{} {}", Describe(section.label), ExplainNeededWhileDecoding(section.label)));
    } else if (section.paths.empty() &&
               (section.ranges.empty() || section.label.kind != AddressKind::kElfAddress)) {
      continue;
    } else if (flags_.strict || !flags_.search.symdirs.empty()) {  // Otherwise nobody expects it.
      PrintWarning(WhyMissing(section.label));
    }
    ++missing;
  }
  if (missing && flags_.strict) {
    throw Error(
        "--strict allows no missing binary. Add those above with --symdir, or leave them out with "
        "--binary");
  }
  if (std::ranges::any_of(list.sections(), [](const Section& s) { return !s.paths.empty(); })) {
    PrintLine(
        "Unresolved paths are kept, for a later command that has their binary under --symdir.");
  }
}

void Session::RequireBinariesIfStrict(const BranchList& list) {
  for (const Section& section : list.sections()) {
    if (flags_.strict && section.losses[Loss::kMissingBinary])
      throw Error("{}", WhyMissing(section.label));
  }
}

std::string Session::Stats(const BranchList& list) const {
  return flags_.stats.empty() ? "" : StatsJson(list, inputs_);
}

void Session::WriteStats(const BranchList& list) const {
  if (!flags_.stats.empty()) WriteOutput(flags_.stats, Stats(list));
}

}  // namespace etmprof
