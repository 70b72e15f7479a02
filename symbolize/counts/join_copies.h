#pragma once

#include <vector>

#include "symbolize/counts/source_profile.h"

namespace etmprof {

// The counts of one function of a binary.
struct CompiledFunction {
  std::string name;
  std::string file;  // With the line, this tells a copy of a function from a namesake.
  uint32_t line = 0;
  bool is_part = false;
  FunctionProfile counts;
};

// Adds them to the profile as source functions. Their order does not matter.
void JoinCopies(std::vector<CompiledFunction> compiled, SourceProfile& profile);

}  // namespace etmprof
