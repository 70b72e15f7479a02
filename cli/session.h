#pragma once

#include "cli/messages.h"
#include "pipeline/pipeline.h"

namespace etmprof {

// A pipeline that reports to the terminal.
class Session {
 public:
  // A command whose own output says it all wants no summary.
  enum class Voice { kSummary, kQuiet };

  explicit Session(Plan plan, Voice voice = Voice::kSummary);

  // If they were asked for. They are written with the other outputs.
  void AddStats(const BranchList& sum);
  // Standard output cannot be taken back, so it goes before any file changes.
  void PrintAndCommit(std::string_view text);

  Pipeline& pipeline() { return pipeline_; }
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  void Warn(const std::string& warning);

  std::mutex mutex_;
  std::set<std::string> warnings_;
  Progress progress_;
  Pipeline pipeline_;
};

}  // namespace etmprof
