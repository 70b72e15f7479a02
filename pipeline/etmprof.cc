#include "pipeline/etmprof.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "io/error.h"
#include "pipeline/checks.h"
#include "pipeline/write_lists.h"
#include "pipeline/write_profiles.h"

namespace etmprof {

namespace fs = std::filesystem;

namespace {

// Only on the command line do "-" and "@" mean more than a name.
std::string AsArgument(const fs::path& path) {
  return path == "-" || path.native().starts_with('@') ? "." / path : path;
}

Request RequestFor(const Inputs& inputs, const fs::path& output) {
  if (inputs.paths.empty()) throw Error("there is no input. Name a recording or a branch list");
  Request request{.binary_regex = inputs.binary,
                  .demands = {.every_input = inputs.strict, .every_binary = inputs.strict},
                  .threads = std::max(inputs.threads, 1U),
                  .output = AsArgument(output)};
  std::ranges::transform(inputs.paths, std::back_inserter(request.inputs), AsArgument);
  std::ranges::transform(inputs.symdirs, std::back_inserter(request.search.symdirs), AsArgument);
  return request;
}

void NoteSum(const BranchList& sum, Outcome& outcome) {
  for (const Section& section : sum.sections()) {
    if (section.HasTrace())
      outcome.binaries.push_back(
          {section.label.path, section.label.build_id, section.instructions, Sum(section.paths)});
  }
  for (const auto& [cause, count] : sum.TotalLosses().Rows())
    outcome.lost.emplace(cause.name, count);
  outcome.is_estimate = sum.HasSamples();
}

Outcome Run(Plan plan, const std::function<void(Pipeline&)>& command) {
  const ProcessGuard process;
  Outcome outcome;
  std::mutex mutex;
  const auto note_warning = [&](const std::string& warning) {
    const std::scoped_lock lock(mutex);
    outcome.warnings.push_back(warning);
  };
  try {
    Pipeline pipeline(std::move(plan), {.on_warning = note_warning,
                                        .on_sum = [&](const BranchList& sum, const InputCounts&) {
                                          NoteSum(sum, outcome);
                                        }});
    command(pipeline);
  } catch (const std::runtime_error& error) {
    process.RequireNoFileWasCut();
    // An error may refer to the warnings above it.
    outcome.warnings.emplace_back(error.what());
    throw Error("{}", fmt::join(outcome.warnings, "\n"));
  }
  return outcome;
}

}  // namespace

Outcome Read(const Inputs& inputs) {
  return Run(Plan::ForBranchList(RequestFor(inputs, {})),
             [](Pipeline& pipeline) { CheckList(pipeline.Sum(), pipeline); });
}

Outcome Merge(const Inputs& inputs, const fs::path& output) {
  return Run(Plan::ForBranchList(RequestFor(inputs, output)), [](Pipeline& pipeline) {
    StoredList sum = pipeline.Sum();
    CheckList(sum, pipeline);
    WriteLists(std::move(sum), pipeline);
  });
}

Outcome WriteProfile(const Inputs& inputs, const std::string& format, const fs::path& output,
                     const std::vector<fs::path>& targets) {
  ProfileRequest profile{.format = &FormatNamed(format)};
  std::ranges::transform(targets, std::back_inserter(profile.targets), AsArgument);
  return Run(
      Plan::ForCounts(WithNeedsOf(profile, RequestFor(inputs, output))),
      [&](Pipeline& pipeline) { WriteProfiles(CheckedCounts(pipeline), profile, pipeline); });
}

}  // namespace etmprof
