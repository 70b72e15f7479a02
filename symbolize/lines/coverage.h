#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "symbolize/code/execution.h"
#include "symbolize/dwarf/debug_files.h"

namespace etmprof {

// What ran and what did not, by source file. Counts are sums over all copies of the code.
struct Coverage {
  struct Function {
    uint32_t line = 0;
    uint64_t entries = 0;
  };
  struct File {
    std::map<uint32_t, uint64_t> lines;         // Those that have code.
    std::map<std::string, Function> functions;  // By linkage name.
    // By line: how often each conditional branch was taken, and how often not.
    std::map<uint32_t, std::vector<std::pair<uint64_t, uint64_t>>> branches;

    size_t LinesRun() const;
    size_t FunctionsRun() const;
  };

  // Adds every function of that binary that has debug info.
  void Add(const Execution& execution, const DebugFiles& debug_files);
  // In all files.
  size_t Lines() const;
  size_t LinesRun() const;

  std::map<std::string, File> files;  // By path.
  std::set<std::string> problems;
};

// Throws if two are builds of one program, whose lines may differ.
void RequireOneBuildEach(std::span<const Section* const> sections);
// Throws if the counts cannot show what did not run.
void RequireCoverage(const Section& section, const Binary& binary);

}  // namespace etmprof
