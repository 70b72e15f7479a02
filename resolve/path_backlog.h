#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "branchlist/branch_list.h"
#include "resolve/walker.h"
#include "resolve/wrong_code.h"

namespace etmprof {

// One binary's paths from many inputs. A fleet's lists repeat the same paths, so each is checked
// against the code once, and counted once with its sum.
class PathBacklog {
 public:
  explicit PathBacklog(const ElfFile& file);

  // Says how one input's paths fit. They count only if Accept() comes before the next offer.
  Fit Offer(const Counts<Path>& paths);
  void Accept(const SectionLabel& label);

  // About the bytes that it holds.
  size_t weight() const {
    return 100 * (numbers_.size() + graphs_.blocks()) + atom_bytes_ + 10'000;
  }
  // The ranges and branches of all that was accepted. Call it last.
  Section Finish();

 private:
  struct Hash {
    size_t operator()(const Path& path) const;
  };
  struct Entry {
    uint64_t count;
    bool fits;
  };

  SectionLabel label_;
  const Machine machine_;
  BlockGraphs graphs_;
  Section unused_;
  Walkers checker_{graphs_, unused_};
  absl::flat_hash_map<Path, uint32_t, Hash> numbers_;
  std::vector<Entry> entries_;
  std::vector<std::pair<uint32_t, uint64_t>> offered_;
  size_t atom_bytes_ = 0;
};

}  // namespace etmprof
