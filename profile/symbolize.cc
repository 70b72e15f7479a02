#include "profile/symbolize.h"

#include <llvm/Support/Discriminator.h>

#include "io/printable.h"
#include "profile/debug_info.h"
#include "profile/execution.h"

namespace etmprof {
namespace {

// clang gives these names to different code in every source file, so counts would be misapplied.
bool IsAmbiguous(std::string_view name) {
  return name.starts_with("__cxx_global_var_init") || name.starts_with("__tls_init");
}

void DropAmbiguous(FunctionProfile& function) {
  std::erase_if(function.inlined,
                [](const auto& entry) { return IsAmbiguous(entry.first.second); });
  for (auto& entry : function.inlined) DropAmbiguous(entry.second);
}

class Symbolizer {
 public:
  Symbolizer(const Section& section, const Binary& binary)
      : symbols_(*binary.debug),
        debug_info_(*binary.debug, symbols_),
        execution_(ExecutionOf(section, *binary.code, symbols_)),
        smallest_instruction_(binary.code->machine() == Machine::kArm ? 2 : 4) {
    profile_.has_flow_sensitive_discriminators =
        FindSymbol(*binary.debug, "__llvm_fs_discriminator__").has_value();
  }

  Symbolized Run() {
    double executed = 0, uncovered = 0;
    for (const Execution::Run& run : execution_.runs) {
      executed += 1.0 * run.count * (run.end - run.first);
      uncovered += 1.0 * run.count * EnterFunctionsOf(run);
    }
    for (const Execution::Jump& jump : execution_.jumps) CountCall(jump);
    std::erase_if(profile_.functions, [](const auto& entry) { return IsAmbiguous(entry.first); });
    for (auto& [name, function] : profile_.functions) {
      DropAmbiguous(function);
      function.RaiseLinesToCalls();
    }
    const auto& problems = debug_info_.problems();
    return {std::move(profile_),
            executed ? uncovered / executed : 0,
            {problems.begin(), problems.end()}};
  }

 private:
  // For each scope of a function, its place in the profile once it has one.
  using Places = std::vector<FunctionProfile*>;

  // Returns how many of the run's bytes are in no function.
  uint64_t EnterFunctionsOf(const Execution::Run& run) {
    uint64_t uncovered = 0;
    for (ElfAddress at = run.first; at < run.end;) {
      if (const DebugFunction* function = debug_info_.FunctionAt(at)) {
        Enter(*function);
        at = std::max(function->SpanAt(at).end, at + 1);
      } else {
        uncovered += smallest_instruction_;
        at = at + smallest_instruction_;
      }
    }
    return uncovered;
  }

  // Counts every line of a function that ran at all. A 0 tells the compiler that a line is cold.
  Places& Enter(const DebugFunction& function) {
    const auto [entry, is_new] = entered_.try_emplace(&function, function.scopes.size());
    Places& places = entry->second;
    if (!is_new) return places;

    const auto& runs = execution_.runs;
    std::vector<uint64_t> totals(places.size());
    for (const DebugFunction::Span& span : function.spans) {
      uint64_t most = 0;
      for (auto run = std::ranges::upper_bound(runs, span.first, {}, &Execution::Run::end);
           run != runs.end() && run->first < span.end; ++run) {
        most = std::max(most, run->count);
        const uint64_t bytes = std::min(run->end, span.end) - std::max(run->first, span.first);
        AddTo(totals[span.scope], Times(run->count, bytes));
      }
      uint64_t& count = LineOf(function, places, span).count;
      count = std::max(count, Times(most, DuplicationFactor(function, span.discriminator)));
    }
    for (size_t scope = places.size(); scope-- > 0;) {
      if (places[scope]) AddTo(places[scope]->total, totals[scope]);
      if (scope) AddTo(totals[function.scopes[scope].parent], totals[scope]);
    }
    return places;
  }

  void CountCall(const Execution::Jump& jump) {
    const DebugFunction* callee = jump.to ? debug_info_.FunctionAt(*jump.to) : nullptr;
    if (!callee || callee->entry != jump.to) return;
    const std::string name = Printable(callee->scopes[0].name);
    AddTo(profile_.functions[name].head, jump.count);
    if (const DebugFunction* caller = jump.from ? debug_info_.FunctionAt(*jump.from) : nullptr) {
      AddTo(LineOf(*caller, Enter(*caller), caller->SpanAt(*jump.from)).call_targets[name],
            jump.count);
    }
  }

  FunctionProfile::Line& LineOf(const DebugFunction& function, Places& places,
                                const DebugFunction::Span& span) {
    return PlaceOf(function, places, span.scope)
        .lines[LocationOf(function, span.scope, span.line, span.discriminator)];
  }

  FunctionProfile& PlaceOf(const DebugFunction& function, Places& places, uint32_t index) {
    if (places[index]) return *places[index];
    const DebugFunction::Scope& scope = function.scopes[index];
    const std::string name = Printable(scope.name);
    if (index == 0) return *(places[0] = &profile_.functions[name]);
    const Location site =
        LocationOf(function, scope.parent, scope.call_line, scope.call_discriminator);
    return *(places[index] = &PlaceOf(function, places, scope.parent).inlined[{site, name}]);
  }

  // clang packs a base discriminator and a duplication factor into one number, unless it uses
  // flow-sensitive discriminators. GCC's are plain numbers.
  bool IsPacked(const DebugFunction& function) const {
    return function.from_clang && !profile_.has_flow_sensitive_discriminators;
  }

  Location LocationOf(const DebugFunction& function, uint32_t scope, uint32_t line,
                      uint32_t discriminator) const {
    return {(line - function.scopes[scope].declaration_line) & 0xffff,
            IsPacked(function) ? getUnsignedFromPrefixEncoding(discriminator) : discriminator};
  }

  // How many turns of the source's loop one turn of an unrolled or vectorised loop stands for.
  uint32_t DuplicationFactor(const DebugFunction& function, uint32_t discriminator) const {
    if (!IsPacked(function)) return 1;
    return std::max(1U,
                    getUnsignedFromPrefixEncoding(getNextComponentInDiscriminator(discriminator)));
  }

  const Symbols symbols_;
  DebugInfo debug_info_;
  const Execution execution_;
  const uint64_t smallest_instruction_;
  SourceProfile profile_;
  std::map<const DebugFunction*, Places> entered_;
};

}  // namespace

Symbolized Symbolize(const Section& section, const Binary& binary) {
  return Symbolizer(section, binary).Run();
}

}  // namespace etmprof
