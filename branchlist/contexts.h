#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "branchlist/count.h"
#include "branchlist/range.h"
#include "io/binary_name.h"

namespace etmprof {

// A caller, as an unwinder would find it on the stack.
struct Frame {
  enum class Kind : uint8_t {
    kCall,       // The offset is that of the call.
    kInterrupt,  // An exception or a signal came before the instruction at the offset.
    kMissing,    // Any number of frames in code that was not at hand.
    kCold,       // Any number of frames that were cut, to bound the tree.
  };

  Kind kind = Kind::kCall;
  uint32_t binary = 0;
  uint64_t offset = 0;  // In its file.

  auto operator<=>(const Frame&) const = default;
};

template <class Key>
struct InContext {
  uint32_t node;
  Key key;

  auto operator<=>(const InContext&) const = default;
};

// A tree of callers, from any binaries, and what one binary ran under each. The rows divide up the
// section's own: what they leave of a count ran under no known caller. So counts without stacks
// need nothing done to them when they are added.
//
// Like Counts, it is appended to, and put in its one canonical form when it is read. That
// renumbers the nodes and the binaries.
class Contexts {
 public:
  struct Node {
    uint32_t parent;  // It comes earlier. A root is its own.
    Frame frame;

    auto operator<=>(const Node&) const = default;
  };
  // Under the second root, the outermost frame is where its thread began.
  static constexpr uint32_t kUnknownRoot = 0, kThreadRoot = 1, kRoots = 2;
  // A list's limit for each binary.
  static constexpr size_t kMostRows = 2'000'000;

  uint32_t AddBinary(BinaryName name);
  uint32_t AddNode(uint32_t parent, Frame frame);
  void Add(uint32_t node, Range range, uint64_t count) { ranges_.Add({node, range}, count); }
  // Only branches that enter a function are kept, under the callers of that function.
  void Add(uint32_t node, Branch call, uint64_t count) { calls_.Add({node, call}, count); }
  void Add(Contexts other);

  bool empty() const { return ranges_.empty() && calls_.empty(); }
  size_t rows_held() const { return ranges_.rows_held() + calls_.rows_held(); }
  std::span<const BinaryName> binaries() const { return Settled().binaries_; }
  // The roots too, unless it is empty.
  std::span<const Node> nodes() const { return Settled().nodes_; }
  const Counts<InContext<Range>>& ranges() const { return Settled().ranges_; }
  const Counts<InContext<Branch>>& calls() const { return Settled().calls_; }

  // The sizes of the ranges under the thread's root, times their counts.
  uint64_t WholeVolume() const;

  // Puts a kCold frame in place of the coldest callers, until about so many rows are left. Each
  // node that stays keeps its inclusive count.
  void Cut(size_t most_rows);
  // The section's counts have changed, and each keeps its division.
  void Rescale(const Counts<Range>& before, const Counts<Range>& after);
  void Rescale(const Counts<Branch>& before, const Counts<Branch>& after);

  bool operator==(const Contexts& other) const;

 private:
  const Contexts& Settled() const;
  std::vector<bool> NodesInUse() const;
  std::vector<uint32_t> SortBinaries(const std::vector<bool>& is_used) const;
  void Renumber(const std::vector<uint32_t>& numbers) const;
  void KeepHottest(size_t rows);

  mutable std::vector<BinaryName> binaries_;
  mutable std::vector<Node> nodes_;
  mutable Counts<InContext<Range>> ranges_;
  mutable Counts<InContext<Branch>> calls_;
  mutable size_t settled_size_ = 0;  // Of the nodes and the rows, when it was last settled.
};

}  // namespace etmprof
