#include "pipeline/etmprof.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "io/error.h"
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

Outcome Run(const Request& request, Output output,
            const std::function<void(BranchList, Pipeline&)>& write) {
  Outcome outcome;
  std::mutex mutex;
  const auto note_warning = [&](const std::string& warning) {
    const std::scoped_lock lock(mutex);
    outcome.warnings.push_back(warning);
  };
  try {
    Pipeline pipeline(request, output, {.on_warning = note_warning});
    BranchList sum = pipeline.Sum();
    for (const Section& section : sum.sections()) {
      if (section.HasTrace())
        outcome.binaries.push_back(
            {section.label.path, section.label.build_id, section.instructions, Sum(section.paths)});
    }
    for (const auto& [cause, count] : sum.TotalLosses().Rows())
      outcome.lost.emplace(cause.name, count);
    write(std::move(sum), pipeline);
  } catch (const Error& error) {
    // An error may refer to the warnings above it.
    outcome.warnings.emplace_back(error.what());
    throw Error("{}", fmt::join(outcome.warnings, "\n"));
  }
  return outcome;
}

}  // namespace

Outcome Read(const Inputs& inputs) {
  return Run(RequestFor(inputs, {}), Output::kBranchList, [](const BranchList&, Pipeline&) {});
}

Outcome Merge(const Inputs& inputs, const fs::path& output) {
  return Run(RequestFor(inputs, output), Output::kBranchList, WriteLists);
}

Outcome WriteProfile(const Inputs& inputs, const std::string& format, const fs::path& output,
                     const std::vector<fs::path>& targets) {
  ProfileRequest profile{.format = &FormatNamed(format)};
  std::ranges::transform(targets, std::back_inserter(profile.targets), AsArgument);
  return Run(
      WithNeedsOf(profile, RequestFor(inputs, output)), Output::kOther,
      [&](const BranchList& sum, Pipeline& pipeline) { WriteProfiles(sum, profile, pipeline); });
}

}  // namespace etmprof
