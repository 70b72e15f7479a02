#pragma once

#include <vector>

#include "symbolize/code/build_survey.h"
#include "symbolize/code/execution.h"
#include "symbolize/counts/source_profile.h"
#include "symbolize/dwarf/debug_files.h"

namespace etmprof {

struct SymbolizeOptions {
  bool by_probes = false;  // In place of lines. Debug info then adds only the calls' targets.
  bool by_context = false;
  bool lists_functions = false;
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

// docs/llvm-profiles.md gives the rules.
Symbolized Symbolize(const Execution& execution, const DebugFiles& files,
                     const SymbolizeOptions& options);

}  // namespace etmprof
