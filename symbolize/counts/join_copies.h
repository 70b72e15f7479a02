#pragma once

#include <map>

#include "symbolize/counts/source_profile.h"

namespace etmprof {

// What tells one of a binary's functions from another. Copies of one have the same.
struct CompiledFunction {
  bool is_part = false;  // First, so that parts come after what they were split from.
  std::string name;
  std::string file;  // With the line, this tells a copy of a function from a namesake.
  uint32_t line = 0;

  auto operator<=>(const CompiledFunction&) const = default;
};
using CompiledFunctions = std::map<CompiledFunction, FunctionProfile>;

// Adds them to the profile as source functions.
void JoinCopies(CompiledFunctions compiled, SourceProfile& profile);

}  // namespace etmprof
