#pragma once

#include <atomic>
#include <memory>

#include "branchlist/branch_list.h"
#include "etm/engines/code_ids.h"
#include "etm/engines/journal_writer.h"
#include "etm/engines/path_table.h"
#include "etm/engines/return_stack.h"
#include "etm/spaces/traced_binary.h"
#include "resolve/walker.h"

namespace etmprof {

// What the workers of one recording do with the paths that they find. See DecodeOptions.
struct TallyPolicy {
  SectionFilter wanted;
  SectionFilter keeps_paths;
  size_t max_path_bytes;
  Journal* journal = nullptr;
  mutable std::atomic<size_t> path_bytes = 0;
};

// One worker's counts. Both engines fill it.
class Tally {
 public:
  explicit Tally(const TallyPolicy& policy);

  Losses losses;  // Those of no binary.
  ReturnStack return_stack;
  std::unique_ptr<JournalWriter> journal;  // Null unless the order of the paths is wanted.

  // Walks the path now, or stores it.
  void AddPath(const TracedBinary& binary, const Path& path, uint64_t count = 1);

  void AddPathBetween(CodeId start, const Atoms& atoms, CodeId next);
  void AddPathBetween(CodeId start, Bytes atom_packets, CodeId next);
  void Count(std::span<const PathTable::Key> keys) {
    if (journal) journal->Add(keys);
    table_.Count(keys);
  }
  // Paths in the table are counted first and walked later.
  PathTable& table() { return table_; }
  CodeIds& code_ids() { return ids_; }

  // Counts a branch from another binary.
  void AddEntry(const TracedBinary& binary, uint64_t target, uint64_t count = 1) {
    SectionOf(binary).branches.Add({Branch::kOutside, target}, count);
  }

  Section& SectionOf(const TracedBinary& binary) { return PartFor(binary).section; }
  // Null if the binary is not at hand.
  BlockGraph* GraphOf(const TracedBinary& binary, PathSettings settings);

  BranchList Finish();

 private:
  struct Part {
    const TracedBinary& binary;
    const bool is_wanted, keeps_paths;
    Section section;
    std::optional<BlockGraphs> graphs;
    std::optional<Walkers> walkers;
    size_t path_bytes = 0, measured_paths = 0, unmeasured_paths = 0;
  };

  Part& PartFor(const TracedBinary& binary) {
    const uint32_t index = binary.index();
    return index < parts_.size() && parts_[index] ? *parts_[index] : AddPart(binary);
  }
  Part& AddPart(const TracedBinary& binary);
  static Walkers* WalkersOf(Part& part);
  void AddCounted(const PathTable::Key& key, Bytes atom_packets, uint64_t count);
  void AddScratch(CodeId start, CodeId next, uint64_t count);
  void Store(Part& part, const Path& path, uint64_t count);

  const TallyPolicy& policy_;
  std::vector<std::unique_ptr<Part>> parts_;  // By the binary's index.
  CodeIds ids_;
  PathTable table_;
  Path scratch_;
  uint64_t unwanted_paths_ = 0;
};

void RequireRoom(const Atoms& atoms, size_t more);
void AppendAtoms(Bytes atom_packets, Atoms& atoms);

}  // namespace etmprof
