#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "binary/finder.h"
#include "binary/instruction.h"
#include "binary/kernel/kernel_module.h"

namespace etmprof {

// An instruction of the kernel or a module. A branch's target is a file offset.
struct Operation {
  Instruction instruction;
  std::string_view import;  // Set if the target is instead that function of another binary.
};

// What decides whether some sites are patched: a CPU feature, or a static key.
struct Switch {
  static constexpr uint32_t kStaticKey = UINT32_MAX;

  uint32_t feature;
  Reference subject;  // The key, or the function that makes a feature's patch. May be empty.
};

// One instruction that is replaced while a switch is on, or while it is off.
struct Patch {
  Switch when;
  bool is_on;
  Operation operation;
};

// vmlinux or a module, with all that it says about how its code can differ in memory. Places are
// file offsets.
struct KernelFile {
  static constexpr uint32_t kNop = 0xd503201f;

  explicit KernelFile(const Binary& binary);

  Operation OperationAt(uint64_t offset) const;
  uint32_t OpcodeAt(uint64_t offset) const;  // 0 where there is no code.
  // Of a function or a label in the code.
  std::optional<uint64_t> OffsetOf(std::string_view symbol) const;
  // Whether a function starts there, or a call returns there. Most paths start at such places.
  bool IsEntryOrReturn(uint64_t offset) const;
  // Whether ftrace may have put its call there: the second of two NOPs that open a function.
  bool IsTracingSite(uint64_t offset) const;

  const Binary& binary;
  const Code code;
  absl::flat_hash_map<std::string_view, ElfAddress> symbols;  // A global one hides a local one.
  absl::flat_hash_set<std::string_view> globals;
  absl::flat_hash_set<uint64_t> functions;
  absl::flat_hash_map<uint64_t, std::string_view> imports;  // By the branch.
  // ADRPs that the loader may replace with a detour, for Cortex-A53's erratum 843419.
  absl::flat_hash_set<uint64_t> veneer_sites;
  // Only those that change the flow. Of several at one place, the last that applies wins.
  std::multimap<uint64_t, Patch> patches;
  bool has_tables = false;
  std::vector<std::string> problems;  // Each is a table that was left out, and why.
};

}  // namespace etmprof
