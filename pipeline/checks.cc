#include "pipeline/checks.h"

#include <fmt/format.h>

#include "io/error.h"
#include "symbolize/code/mismatches.h"
#include "symbolize/code/missing_binary.h"

namespace etmprof {
namespace {

std::string WhyMissing(const SectionLabel& label, BinaryFinder& finder) {
  return Describe(label) + " " + ExplainMissing(label, finder);
}

void RequireInputs(const InputCounts& inputs) {
  if (inputs.read > 0) return;
  if (inputs.skipped.empty())
    throw Error("every input is one that --skip-digests names. Give new ones");
  throw Error("none of the {} inputs could be read. See the warnings above",
              inputs.skipped.size() + inputs.duplicates);
}

// A build system's files were declared to be used, and nobody would see a warning again.
void RequireDeclaredBuilds(const BranchList& sum, BinaryFinder& finder) {
  for (const Section& section : sum.sections()) {
    const Binary& binary = finder.Find(section.label.name());
    if (section.HasTrace() && !binary.code && binary.other_build)
      throw Error("{}", WhyMissing(section.label, finder));
  }
}

void ReportMismatches(const BranchList& sum, BinaryFinder& finder, const Observer& observer) {
  for (const Section& section : sum.sections()) {
    if (section.mismatches.empty() || section.label.kind != AddressKind::kFileOffset) continue;
    const Binary& binary = finder.Find(section.label.name());
    const std::string functions = binary.code ? MostMismatchFunctions(section, binary) : "";
    if (!functions.empty())
      observer.on_warning(fmt::format("in {}, the paths that do not fit start mostly in {}",
                                      section.label.path, functions));
  }
}

void RequireTrace(const BranchList& sum, const InputCounts& counts, const Request& request,
                  const BinaryFilter& filter) {
  if (sum.HasCounts()) return;
  if (counts.emptied_by_weight)
    throw Error(
        "the weight is so small that every count becomes 0. Give --weighted-input a larger one");
  if (const std::string why = filter.WhyNothingIsLeft();
      !why.empty() && std::ranges::none_of(sum.sections(), &Section::HasTrace))
    throw Error("{}", why);
  std::string inputs;
  for (const NamedInput& argument : request.Arguments())
    inputs += (inputs.empty() ? "" : ", ") + argument.path;
  const Losses losses = sum.TotalLosses();
  if (losses == Losses()) {
    throw Error(
        "{}: the trace shows no code running. Check the recording's filters and that the program "
        "ran",
        inputs);
  }
  const LossInfo cause = losses.MainCause().first;
  throw Error("{}: no trace is left to count ({}). {}", inputs, cause.name, cause.advice);
}

void ReportMissingBinaries(const BranchList& sum, const Request& request, BinaryFilter& filter,
                           BinaryFinder& finder, const Observer& observer) {
  size_t missing = 0;
  for (const Section& section : sum.sections()) {
    if (!filter.Wants(section.label)) continue;  // It was stored earlier.
    if (section.losses[Loss::kNeedsBinary]) {
      observer.on_warning(
          fmt::format("{} {}", Describe(section.label), ExplainNeededWhileDecoding(section.label)));
    } else if (section.paths.empty() &&
               (section.ranges.empty() || section.label.kind != AddressKind::kElfAddress)) {
      continue;
    } else if (request.demands.every_binary ||
               !request.search.symdirs.empty()) {  // Otherwise nobody expects it.
      observer.on_warning(WhyMissing(section.label, finder));
    }
    ++missing;
  }
  if (missing && request.demands.every_binary) {
    throw Error(
        "--strict allows no missing binary. Add those above with --symdir, or leave them out with "
        "--binary");
  }
  if (std::ranges::any_of(sum.sections(), [](const Section& s) { return !s.paths.empty(); })) {
    observer.on_note(
        "Unresolved paths are kept, for a later command that has their binary under --symdir.");
  }
}

void RefuseSamplesForOrder(const BranchList& sum, const Request& request) {
  const bool needs_all_in_order = request.keeps_calls || request.keeps_first_runs;
  const bool lacks_stacks =
      request.keeps_stacks && !request.does_without_stacks && !sum.HasStacks();
  if ((needs_all_in_order && sum.HasSamples()) || (lacks_stacks && sum.HasSpe()))
    throw Error("{}", kSamplesHaveNoOrder);
}

void ReportMissingStacks(const BranchList& sum, const Request& request, const Observer& observer) {
  // Decoding SPE again would not help.
  if (sum.HasStacks() || (sum.HasSpe() && sum.IsOnlySampled())) return;
  constexpr std::string_view kProblem =
      "no input has stacks. They come from ETMv4 or ETE trace that is decoded with --stacks, and "
      "with its binaries under --symdir";
  if (request.demands.every_binary) throw Error("{}", kProblem);
  observer.on_warning(std::string(kProblem));
}

void ReportPassedOver(const std::vector<std::string>& names, const Observer& observer) {
  if (names.empty()) return;
  observer.on_warning(
      fmt::format("passed over {}{}: a name that starts with a dot is hidden. To read one, rename "
                  "it or name it as an input",
                  names[0], names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : ""));
}

}  // namespace

BranchList CheckedCounts(Pipeline& pipeline) {
  BranchList sum = pipeline.Sum().AllCounts();
  pipeline.stages().EstimateFromSamples(sum);
  CheckCounts(sum, pipeline);
  return sum;
}

void ReportSum(const BranchList& sum, Pipeline& pipeline) {
  const InputCounts& inputs = pipeline.input_counts();
  ReportPassedOver(inputs.passed_over, pipeline.observer());
  if (!pipeline.request().is_partial) RequireInputs(inputs);
  pipeline.observer().on_sum(sum, inputs);
  if (pipeline.request().demands.declared_builds) RequireDeclaredBuilds(sum, pipeline.finder());
  ReportMismatches(sum, pipeline.finder(), pipeline.observer());
}

void CheckCounts(const BranchList& sum, Pipeline& pipeline) {
  const Request& request = pipeline.request();
  const BinaryFilter& filter = pipeline.stages().filter();
  ReportSum(sum, pipeline);
  RequireTrace(sum, pipeline.input_counts(), request, filter);
  // A stored list's own counts would hide that nothing was added to it.
  if (const std::string why = filter.WhyNothingIsLeft();
      !why.empty() && !pipeline.stages().has_filter_matched())
    pipeline.observer().on_warning("nothing was added: " + why);
  RefuseSamplesForOrder(sum, request);
  if (request.keeps_stacks) ReportMissingStacks(sum, request, pipeline.observer());
}

void CheckList(const StoredList& sum, Pipeline& pipeline) {
  sum.WithAllCounts([&](const BranchList& all) {
    (pipeline.request().is_partial ? ReportSum : CheckCounts)(all, pipeline);
    ReportMissingBinaries(all, pipeline.request(), pipeline.stages().filter(), pipeline.finder(),
                          pipeline.observer());
  });
}

void RequireEveryBinary(const BranchList& sum, BinaryFinder& finder) {
  for (const Section& section : sum.sections()) {
    if (section.losses[Loss::kMissingBinary]) throw Error("{}", WhyMissing(section.label, finder));
  }
}

void ReportRefusals(const std::vector<std::string>& refusals, size_t accepted,
                    const Request& request, const Observer& observer) {
  if (accepted == 0 && refusals.size() == 1) throw Error("{}", refusals.front());
  std::ranges::for_each(refusals, observer.on_warning);
  if (accepted == 0)
    throw Error("no binary is left to profile. Each warning above gives the next step");
  if (request.demands.every_binary && !refusals.empty()) {
    throw Error(
        "--strict allows no binary to be left out. Follow the warnings above, or choose with "
        "--binary");
  }
}

}  // namespace etmprof
