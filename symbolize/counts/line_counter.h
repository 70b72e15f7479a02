#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "symbolize/code/build_survey.h"
#include "symbolize/code/execution.h"
#include "symbolize/code/shared_code.h"
#include "symbolize/counts/join_copies.h"
#include "symbolize/counts/promoted_calls.h"
#include "symbolize/counts/source_profile.h"
#include "symbolize/counts/symbolize.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

// One thread's part of symbolising. It takes a compilation unit at a time and then frees it, so a
// call is given its callee's name only at the end.
class LineCounter {
 public:
  // The functions that something branched to, by the address of their entry.
  using Entries = absl::flat_hash_map<uint64_t, std::string_view>;
  // By address, with how often. Each is the target of some jump.
  using Arrivals = std::span<const std::pair<ElfAddress, uint64_t>>;

  // `blank` says what kind of profile it is.
  LineCounter(const Execution& execution, const SharedCode& shared, const DebugFiles& files,
              const SymbolizeOptions& options, SourceProfile blank);

  DebugInfo& debug_info() { return debug_info_; }

  void CountUnit(std::span<const DebugInfo::Interval> unit, Arrivals arrivals);

  // Counts a part of the execution that lies in one function, apart from all else.
  SourceProfile CountPart(const Execution& part);
  // The functions that a call is in, outermost first, each with the place of the next or the call.
  using InlinePath = std::vector<std::pair<std::string, Location>>;
  std::optional<InlinePath> PathTo(ElfAddress call);

  const Entries& entries() const { return entries_; }
  // The functions that ran and have several symbols.
  const auto& aliased() const { return aliased_; }
  const BuildSurvey& survey() const { return survey_; }
  // The bytes of instructions that ran in some function, each as often as it ran.
  __uint128_t covered() const { return covered_; }

  // `entries` are those of all threads.
  void Finish(const Entries& entries, CompiledFunctions& all);

 private:
  // For each scope of a function, its place in the profile once it has one.
  using Places = std::vector<FunctionProfile*>;

  using LineCounts = absl::flat_hash_map<FunctionProfile::Line*, uint64_t>;

  void UseStatements(const DebugFunction& function, Places& places, LineCounts& lines);
  void CountLines(const DebugInfo::Interval& interval);
  void CountEntry(ElfAddress target, uint64_t count);
  void NoteCalls(ElfAddress first, ElfAddress end);
  void NoteCall(const Execution::Jump& jump, bool is_shared_indirect_call = false);
  std::string_view CalleeOf(const Execution::Jump& jump, const Entries& entries) const;

  Places& Enter(const DebugFunction& function);
  LineCounts CountSpans(const DebugFunction& function, Places& places);
  FunctionProfile::Line& LineOf(const DebugFunction& function, Places& places,
                                const DebugFunction::Span& span);
  FunctionProfile& PlaceOf(const DebugFunction& function, Places& places, uint32_t index);
  static bool IsProbe(uint32_t discriminator);
  bool IsPacked(const DebugFunction& function) const;
  Location LocationOf(const DebugFunction& function, uint32_t scope, uint32_t line,
                      uint32_t discriminator) const;
  uint32_t DuplicationFactor(const DebugFunction& function, uint32_t discriminator) const;

  const Execution* execution_;
  const SharedCode* shared_;
  const SymbolizeOptions options_;
  DebugInfo debug_info_;
  SourceProfile profile_;  // It has no functions.
  CompiledFunctions compiled_;
  std::map<const DebugFunction*, Places> entered_;          // Of the current unit.
  std::map<const DebugFunction*, PromotedCalls> promoted_;  // Of those, for GCC.
  Entries entries_;
  BuildSurvey survey_;
  std::vector<std::pair<FunctionProfile::Line*, const Execution::Jump*>> calls_;
  std::vector<std::pair<ElfAddress, std::string_view>> aliased_;
  __uint128_t covered_ = 0;
};

}  // namespace etmprof
