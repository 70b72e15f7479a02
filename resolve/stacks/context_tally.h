#pragma once

#include <map>
#include <vector>

#include "resolve/stacks/shadow_stack.h"

namespace etmprof {

// Counts rows by stack, and turns them into each binary's contexts.
class ContextTally {
 public:
  // Past so many frames, a call that is already on the stack leads back to that frame.
  static constexpr uint32_t kFoldingDepth = 128;

  ContextTally(Router& router, const ShadowStacks& stacks) : router_(router), stacks_(stacks) {}

  // A count may be taken back, until the next flush.
  void Add(ShadowStacks::Stack stack, uint32_t row, int64_t count) {
    const Count::Key key{stack, row};
    const uint32_t index = counts_.Find(key, [&] { return Count{key}; });
    counts_.entries()[index].count += count;
  }

  // Must come before the stacks are forgotten. What has been added since the last time is cut to
  // so many rows for each binary.
  void Flush(size_t most_rows);
  // Sections that have nothing but contexts.
  std::vector<Section> Take();

 private:
  struct Count {
    struct Key {
      ShadowStacks::Stack stack;
      uint32_t row;

      bool operator==(const Key&) const = default;
      uint64_t Hash() const { return std::bit_cast<uint64_t>(*this) * 0x9e3779b97f4a7c15 >> 32; }
    } key;
    int64_t count = 0;
  };

  Router& router_;
  const ShadowStacks& stacks_;
  DenseTable<Count> counts_;
  std::map<uint32_t, Contexts> flushed_;  // By binary.
};

}  // namespace etmprof
