// Counts by function and source line: what every compiler's format is written from.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "symbolize/code/compiler.h"

namespace etmprof {

// A place in a function that stays the same when the lines above the function change.
struct Location {
  uint32_t line_offset;  // From the declaration, modulo 2^16.
  uint32_t discriminator;

  auto operator<=>(const Location&) const = default;
};

struct FunctionProfile {
  struct Line {
    uint64_t count = 0;
    std::map<std::string, uint64_t> call_targets;

    uint64_t Calls() const;
  };

  uint64_t total = 0;     // Bytes of instructions executed, in inlined copies too.
  uint64_t head = 0;      // Branches to its entry. An inlined copy has none.
  uint64_t checksum = 0;  // Of its control flow, where locations are pseudo-probes.
  // It is nested to be inlined, and its function's own profile counts it too.
  bool is_copy = false;
  bool is_promoted = false;  // It was inlined as the usual target of an indirect call.
  std::string file;          // The name of its source file, if that is known.
  std::map<Location, Line> lines;
  std::map<std::pair<Location, std::string>, FunctionProfile> inlined;

  // Probes of two different functions do not add up, so there the busier one stays.
  void Add(const FunctionProfile& other);
  // For code that is one function with this, such as a part of it: a line counts as its busiest.
  void Join(const FunctionProfile& other);
  // For another function to which a compiler applies the same record. Where both have a line, the
  // busier function's count stays.
  void Overlay(FunctionProfile other);
  uint64_t LargestCount() const;
  // Rounds to the nearest, but never to 0.
  void Divide(uint64_t divisor);
  // Makes a line count at least all of its calls. As in llvm-profgen, not in inlined copies.
  void RaiseLinesToCalls();
};

struct SourceProfile {
  std::map<std::string, FunctionProfile> functions;
  // Where several source files have a function of one name, `functions` has the busiest. These are
  // the others.
  std::multimap<std::string, FunctionProfile> namesakes;
  std::set<std::string> never_run;  // For LLVM's symbol list.
  bool has_flow_sensitive_discriminators = false;
  bool is_probe_based = false;
  bool is_pre_inlined = false;  // What is nested is to be inlined, whether or not it was.
  std::map<Compiler, double> code_by_compiler;  // Bytes of instructions executed.

  // For another binary: functions of the same name are summed.
  void Add(SourceProfile other);

  double Total() const;
  // Each function's own part of that, wherever it was inlined.
  std::map<std::string, double> Weights() const;

  // Wherever they stand: as functions, as inlined copies and as the targets of calls.
  void Rename(const std::map<std::string, std::string>& new_names);
  // Gives each function to the record that a compiler will apply to it.
  void ShareRecords(const std::function<std::string_view(std::string_view)>& record_of);
  // What was inlined into an erased function, and stays, then counts in its own function.
  void Erase(const std::function<bool(const std::string&)>& is_erased);
};

}  // namespace etmprof
