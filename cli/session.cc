#include "cli/session.h"

#include <functional>

#include "io/error.h"
#include "io/output_file.h"
#include "report/stats.h"
#include "report/summary.h"

namespace etmprof {

Session::Session(const Request& request, Output output, Voice voice)
    : pipeline_(request, output,
                {.on_warning = std::bind_front(&Session::Warn, this),
                 .on_note = PrintLine,
                 .on_inputs_opened = std::bind_front(&Progress::SetInputs, &progress_),
                 .on_decoded = std::bind_front(&Progress::AddBytes, &progress_),
                 .on_sum = [voice](const BranchList& sum, const InputCounts& inputs) {
                   PrintBlock(voice == Voice::kSummary ? Summary(sum, inputs) : "");
                 }}) {}

void Session::Warn(const std::string& warning) {
  PrintWarning(warning);
  const std::scoped_lock lock(mutex_);
  warnings_.insert(warning);
}

void Session::PrintAndCommit(std::string_view text) {
  try {
    WriteOutput("-", text);
  } catch (const ClosedPipe&) {  // Its reader has seen enough, which is no failure.
    pipeline_.destinations().Commit();
    throw;
  }
  pipeline_.destinations().Commit();
}

void Session::AddStats(const BranchList& sum) {
  if (const std::string& path = pipeline_.request().stats; !path.empty())
    pipeline_.destinations().Add(path, StatsJson(sum, pipeline_.input_counts()));
}

}  // namespace etmprof
