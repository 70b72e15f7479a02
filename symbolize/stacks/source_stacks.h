#pragma once

#include <span>
#include <string>
#include <vector>

#include "symbolize/code/execution.h"

namespace etmprof {

// A binary whose counts are wanted. Any other binary on a stack is one frame, named for its file.
struct StackedBinary {
  const Section* section;
  const Execution* execution;

  bool Is(const BinaryName& name) const {
    return section->label.build_id == name.build_id &&
           (!name.build_id.empty() || section->label.path == name.path);
  }
};

// Some binaries' calling contexts, as one tree of places in the source. All of their instructions
// are in it: those that ran under no known caller lie directly under [unknown].
struct SourceStacks {
  static constexpr uint32_t kNoParent = UINT32_MAX;

  struct Function {
    std::string name;          // Demangled, or [unknown], [cold] or [FILE].
    std::string linkage_name;  // Empty for those three, and then so is the rest.
    std::string file;          // Empty without debug info.
    uint32_t line = 0;
    const Section* section = nullptr;
    const FunctionSymbol* symbol = nullptr;  // Null if it ran only inlined.
  };
  struct Line {
    uint32_t function, line;

    auto operator<=>(const Line&) const = default;
  };
  // Instructions that come from one line, through one chain of inlining.
  struct Place {
    std::vector<Line> lines;  // Outermost first.
    ElfAddress address;       // Of one of them.
  };
  struct Node {
    uint32_t parent;  // It comes earlier.
    uint32_t place;
    uint64_t instructions = 0;  // Its own.
    uint64_t calls = 0;         // Only at a place that is a function's declaration.
  };

  // The binaries must outlive it.
  explicit SourceStacks(std::span<const StackedBinary> binaries);

  std::vector<Function> functions;
  std::vector<Place> places;
  std::vector<Node> nodes;
  std::vector<std::string> problems;  // With debug info, which then is done without.
};

}  // namespace etmprof
