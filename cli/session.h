#pragma once

#include <mutex>
#include <set>

#include "cli/input_list.h"
#include "pipeline/read_input.h"
#include "report/summary.h"

namespace re2 {
class RE2;
}

namespace etmprof {

// The stages that every command which reads counts goes through.
class Session {
 public:
  enum class Unresolved {
    kKeep,  // Paths stay in the list, for a later command that has the binary.
    kLose,
    kKeepAll,  // No path is resolved, even where the binary is at hand.
  };

  // A command whose own output says it all wants no summary.
  enum class Voice { kSummary, kQuiet };

  explicit Session(const ReadFlags& flags, Voice voice = Voice::kSummary);

  // Reads and sums the inputs, resolves what it can, and prints the summary. Fails if nothing is
  // left, or if the code is not the code that ran.
  BranchList Read(Unresolved unresolved);

  // Prints the inputs' trace.
  void List(const Listing& listing);

  // Stops at the first input for which `take` throws, and names it.
  void ForEachInput(const std::function<void(Input)>& take) const;

  // Says which binaries an output leaves out. Fails if it has none, or with --strict if it lacks
  // one.
  void ReportRefusals(const std::vector<std::string>& refusals, size_t accepted) const;

  // Says which binaries were not found. With --strict, fails if there is one.
  void ReportMissingBinaries(const BranchList& list);

  // The same, for a list whose unresolved paths were lost.
  void RequireBinariesIfStrict(const BranchList& list);

  // Empty unless they were asked for.
  std::string Stats(const BranchList& list) const;
  void WriteStats(const BranchList& list) const;

  const std::vector<NamedInput>& named_inputs() const { return named_; }
  BinaryFinder& finder() { return finder_; }

 private:
  ReadOptions Options();
  BranchList ReadOne(const ReadOptions& options, Unresolved unresolved, Input input);
  BranchList ReadAll(Unresolved unresolved);
  bool IsWanted(const SectionLabel& label);
  std::string WhyMissing(const SectionLabel& label);
  void RequireDeclaredBuilds(const BranchList& list);
  void ReportMisfits(const BranchList& list);
  void RequireTrace(const BranchList& list) const;

  const ReadFlags& flags_;
  const Voice voice_;
  const std::vector<NamedInput> named_;
  BinaryFinder finder_;
  InputCounts inputs_;
  std::shared_ptr<const re2::RE2> binary_regex_;
  std::mutex mutex_;
  std::set<std::string> passed_over_;
};

}  // namespace etmprof
