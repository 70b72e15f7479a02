// On some trace units WFE and WFI make an atom, and simpleperf's lists do not say whether theirs
// did. So each path that meets a wait is read both ways. The wrong way puts the atoms out of step
// with the code, and most paths then do not fit, or stop for no reason. Those decide for the rest.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "binary/elf_file.h"
#include "branchlist/branch_list.h"

namespace etmprof {

class WaitEvidence {
 public:
  enum class Grade { kMismatch, kJustStops, kEndsAtIndirectBranch };
  // By the path's own settings. None if it meets no wait.
  using Grader = std::function<std::optional<Grade>(const Path&)>;

  // The section must stay as it is until Settle().
  void Add(Section& section, const Grader& grade);
  // Marks the paths whose waits made atoms, and warns of any that stay open.
  void Settle(const std::function<void(const std::string&)>& warn);

 private:
  struct Doubt {
    Path path;
    uint64_t count;
    Grade without, with;
  };
  bool HasAtoms(const Doubt& doubt) const;
  bool IsOneSided() const;

  std::vector<std::pair<Section*, std::vector<Doubt>>> doubts_;
  uint64_t paths_for_ = 0, paths_against_ = 0;
};

// Only in A64 code.
bool HasWaits(const ElfFile& file);

// These two are for user code, at file offsets.
void SettleWaits(Section& section, const ElfFile& file,
                 const std::function<void(const std::string&)>& warn);
// Makes the paths those of a unit on which waits make no atom, as simpleperf assumes.
void DropAtomsOfWaits(Section& section, const ElfFile& file);

}  // namespace etmprof
