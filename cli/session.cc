#include "cli/session.h"

#include <functional>

#include "io/error.h"
#include "io/output_file.h"
#include "report/stats.h"
#include "report/summary.h"

namespace etmprof {

Session::Session(Plan plan, Voice voice)
    : pipeline_(std::move(plan),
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
  if (constexpr size_t kMostKept = 1000; warnings_.size() < kMostKept) warnings_.insert(warning);
}

void Session::PrintAndCommit(std::string_view text) {
  try {
    WriteOutput("-", text);
  } catch (const ClosedPipe&) {  // Its reader has seen enough, which is no failure.
    pipeline_.outputs().Commit();
    throw;
  }
  pipeline_.outputs().Commit();
}

void Session::AddStats(const BranchList& sum) {
  if (const std::string& path = pipeline_.request().stats; !path.empty())
    pipeline_.outputs().Add(path, StatsJson(sum, pipeline_.input_counts()));
}

}  // namespace etmprof
