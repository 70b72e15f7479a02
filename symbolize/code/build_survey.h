#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <span>
#include <string_view>

#include "symbolize/code/execution.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

// How the code that ran was built, and how much of it a profile of lines cannot describe for that.
// Code is weighed by the bytes of instructions executed.
class BuildSurvey {
 public:
  // Shares from 0 to 1. They count only clang's code, since only clang has flags that mend them.
  struct BlindSpots {
    double indirect_calls_without_line = 0;  // Of all indirect calls.
    double code_without_discriminators =
        0;                         // On a line whose parts ran different numbers of times.
    double code_in_namesakes = 0;  // In different functions with one name.
  };

  // The functions of one compilation unit that ran.
  void AddUnit(std::span<const DebugFunction* const> functions, const Execution& execution);
  void Add(const BuildSurvey& other);

  const std::map<Compiler, double>& code_by_compiler() const { return code_by_compiler_; }
  BlindSpots blind_spots() const;

 private:
  void AddIndirectCalls(const DebugFunction& function, const Execution& execution);

  std::map<Compiler, double> code_by_compiler_;
  double indirect_calls_ = 0, indirect_calls_without_line_ = 0, code_without_discriminators_ = 0;
  // By name, then by the line of the declaration.
  absl::flat_hash_map<std::string_view, std::map<uint32_t, double>> code_by_name_;
};

}  // namespace etmprof
