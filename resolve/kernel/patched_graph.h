#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <map>
#include <set>

#include "binary/kernel/kernel_file.h"

namespace etmprof {

// A place in one of the binaries of a running kernel.
struct KernelPlace {
  uint32_t binary;
  uint64_t offset;

  auto operator<=>(const KernelPlace&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const KernelPlace& place) {
    return Hash::combine(std::move(hash), place.binary, place.offset);
  }
};

// One of the things that the files leave open, such as a static key, and one of its values.
struct Choice {
  uint32_t setting;
  uint8_t value;

  auto operator<=>(const Choice&) const = default;
};
using Choices = absl::InlinedVector<Choice, 2>;

// The blocks of a kernel and its modules. A block also ends where an instruction may have been
// patched, and then has an exit for each thing that could be there.
class PatchedGraph {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Exit {
    enum class Way : uint8_t {
      kAsWritten,
      kThroughPlt,     // A second branch, which is indirect, leads to the target.
      kThroughVeneer,  // Two branches lead to the next instruction.
      kNowhere,        // The target is in no binary that is at hand.
    };

    Instruction instruction;
    Way way = Way::kAsWritten;
    KernelPlace target{};
    Choices needs;
    uint32_t block = kNone;
    std::array<uint32_t, 2> ends = {kNone, kNone};  // If not taken, and if taken.
  };

  struct Block {
    KernelPlace start;
    uint64_t end;                // Behind the last instruction.
    uint32_t first_exit, exits;  // There is none if the code ends first.
  };

  // `kernel` is the number of vmlinux among the files, if it is there.
  PatchedGraph(std::vector<const KernelFile*> files, std::optional<uint32_t> kernel);

  const KernelFile& file(uint32_t binary) const { return *files_[binary]; }
  const Block& block(uint32_t index) const { return blocks_[index]; }
  const Exit& exit(uint32_t index) const { return exits_[index]; }
  size_t blocks() const { return blocks_.size(); }
  size_t exits() const { return exits_.size(); }

  // If ftrace's call can return to that place, it becomes a choice. Others stay NOPs, or every
  // function would have two readings. It may forget the blocks.
  void NotePathStart(KernelPlace start);

  // These two may move the blocks and exits. `index` is an exit's.
  uint32_t BlockAt(KernelPlace start);
  uint32_t EndOf(uint32_t index, bool taken);

 private:
  enum class Kind : uint8_t { kSwitch, kPlt, kSite };

  uint32_t SettingOf(Kind kind, uint32_t number, uint32_t binary, const Reference& subject);
  uint32_t SettingOf(uint32_t binary, const Switch& when);
  std::optional<KernelPlace> FindImport(uint32_t importer, std::string_view name) const;
  std::vector<Operation> RuntimeOperations(KernelPlace place) const;
  void AddExits(KernelPlace place);
  void AddExit(KernelPlace place, const Operation& operation, Choices needs);

  const std::vector<const KernelFile*> files_;
  const std::optional<uint32_t> kernel_;
  std::vector<Block> blocks_;
  std::vector<Exit> exits_;
  absl::flat_hash_map<KernelPlace, uint32_t> numbers_;
  std::map<std::tuple<Kind, uint32_t, uint32_t, Reference>, uint32_t> settings_;
  // Where ftrace or the loader may write one of several things, for which no table has a switch.
  std::set<KernelPlace> open_sites_;
  std::optional<uint64_t> tracer_call_, graph_call_;
};

}  // namespace etmprof
