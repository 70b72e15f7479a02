#pragma once

#include <set>
#include <string>
#include <vector>

#include "symbolize/code/build_survey.h"
#include "symbolize/code/execution.h"
#include "symbolize/counts/source_profile.h"
#include "symbolize/dwarf/debug_files.h"

namespace etmprof {

struct SymbolizeOptions {
  bool by_probes = false;  // In place of lines. Debug info then adds only the calls' targets.
  bool by_context = false;
  // GCC wants statements' counts, and takes every target on a line for one of its indirect call.
  bool for_gcc = false;
  size_t threads = 1;
};

struct Symbolized {
  SourceProfile profile;
  // The share of the executed code that no function's debug info covers, from 0 to 1.
  double uncovered = 0;
  std::vector<std::string> problems;
  BuildSurvey::BlindSpots blind_spots;
};

// One that says only what kind it is.
SourceProfile BlankProfile(const Execution& execution, const SymbolizeOptions& options);

// By their symbols, so that no debug info is read for them.
std::set<std::string> FunctionsThatNeverRan(const Execution& execution);

// docs/llvm-profiles.md gives the rules.
Symbolized Symbolize(const Execution& execution, const DebugFiles& files,
                     const SymbolizeOptions& options);

}  // namespace etmprof
