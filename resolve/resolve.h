#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "binary/finder.h"
#include "branchlist/branch_list.h"
#include "resolve/path_backlog.h"

namespace etmprof {

// The code of a section's binary by that section's kind of address, if the finder has it.
std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label);

// Turns the section's paths into ranges and branches, exactly as decoding with the code does.
void ResolvePaths(Section& section, const Code& code, Machine machine = Machine::kAarch64);

// Resolves one input after another. Safe to use from several threads.
class Resolver {
 public:
  // If the inputs will only be summed, it may keep some counts back, for TakeBacklog().
  Resolver(
      BinaryFinder& finder, bool may_keep_back,
      std::function<void(const std::string&)> warn = [](const std::string&) {})
      : finder_(finder), may_keep_back_(may_keep_back), warn_(std::move(warn)) {}

  // Turns the paths of each binary that is found into ranges and branches, at its file offsets.
  // Throws if a binary is not the code that ran, and then keeps nothing.
  struct Options {
    bool is_summed_at_once = true;  // Otherwise no counts are kept back.
    // For a sum, which one bad upload must not spoil. A file with the recorded build id is then
    // never taken for wrong code: what does not fit it is only counted as lost.
    bool trusts_build_ids = false;
  };
  BranchList Resolve(BranchList list, Options options);
  // After the last input.
  BranchList TakeBacklog();

 private:
  using Borrowed = std::vector<std::pair<SectionLabel, std::unique_ptr<PathBacklog>>>;

  void ResolveIfFound(Section& section, Options options, Borrowed& borrowed);
  bool LeavesWaitsOpen(const Section& section, const ElfFile& file);
  // A thread has a backlog to itself until it gives it back. Null the first time that a binary is
  // seen, since it may never come again.
  std::unique_ptr<PathBacklog> Borrow(const SectionLabel& label, const ElfFile& file);
  void GiveBack(Borrowed borrowed);
  void FinishIdle();

  BinaryFinder& finder_;
  const bool may_keep_back_;
  const std::function<void(const std::string&)> warn_;
  std::mutex mutex_;
  std::map<const ElfFile*, bool> has_waits_;
  std::map<SectionLabel, std::vector<std::unique_ptr<PathBacklog>>, SectionLabel::ByIdentity> idle_;
  size_t idle_weight_ = 0;
  BranchList finished_;
};

}  // namespace etmprof
