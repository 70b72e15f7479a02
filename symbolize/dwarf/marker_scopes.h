#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

// A statement's marker has no instruction of its own, so DWARF does not say which inlined copy it
// is in. This takes the source function that has its line, and of that one's copies the nearest.
class MarkerScopes {
 public:
  explicit MarkerScopes(const DebugFunction& function);

  std::optional<uint32_t> ScopeOf(ElfAddress address, uint32_t file, uint32_t line) const;

 private:
  struct SourceFunction {
    std::set<uint32_t> lines;               // That have code.
    std::map<ElfAddress, uint32_t> copies;  // The scope at each start and end of their code.
  };

  // By file and line of declaration.
  std::map<std::pair<uint32_t, uint32_t>, SourceFunction> functions_;
};

}  // namespace etmprof
