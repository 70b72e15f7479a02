#include "symbolize/symbolize.h"

#include <llvm/IR/PseudoProbe.h>
#include <llvm/Support/Discriminator.h>

#include "io/printable.h"
#include "symbolize/debug_info.h"
#include "symbolize/probes.h"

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

// A constructor or destructor has aliases whose names differ from its own in that one digit.
bool IsVariantOf(std::string_view name, std::string_view other) {
  const auto [at, in_other] = std::ranges::mismatch(name, other);
  return name.size() == other.size() &&
         (at == name.end() ||
          (at != name.begin() && std::isdigit(*at) && std::isdigit(*in_other) &&
           std::strchr("CDI", at[-1]) && std::equal(at + 1, name.end(), in_other + 1)));
}

class Symbolizer {
 public:
  Symbolizer(const Execution& execution, const SymbolizeOptions& options)
      : execution_(execution),
        options_(options),
        debug_info_(execution.binary().debug ? *execution.binary().debug : *execution.binary().code,
                    execution.symbols()),
        smallest_instruction_(execution.binary().code->machine() == Machine::kArm ? 2 : 4) {
    profile_.has_flow_sensitive_discriminators =
        FindSymbol(execution.binary().fullest(), "__llvm_fs_discriminator__").has_value();
    profile_.is_probe_based = options.by_probes;
  }

  Symbolized Run() {
    const double uncovered = options_.by_probes ? 0 : CountLines();
    for (const Execution::Jump& jump : execution_.jumps()) CountCall(jump);
    if (options_.by_probes) CountProbes(execution_, profile_);
    std::erase_if(profile_.functions, [](const auto& entry) { return IsAmbiguous(entry.first); });
    for (auto& [name, function] : profile_.functions) {
      DropAmbiguous(function);
      function.RaiseLinesToCalls();
    }
    if (!options_.by_probes) ShareWithFoldedFunctions();
    if (options_.lists_functions) ListFunctions();
    const auto& problems = debug_info_.problems();
    return {std::move(profile_), uncovered, {problems.begin(), problems.end()}};
  }

 private:
  // For each scope of a function, its place in the profile once it has one.
  using Places = std::vector<FunctionProfile*>;

  // Returns the share of execution that is in no function.
  double CountLines() {
    double executed = 0, uncovered = 0;
    for (const Execution::Run& run : execution_.runs()) {
      executed += 1.0 * run.count * (run.end - run.first);
      uncovered += 1.0 * run.count * EnterFunctionsOf(run);
    }
    return executed ? uncovered / executed : 0;
  }

  // Where the linker folded identical functions into one, the debug info keeps one name. Which of
  // them ran cannot be known, and the others must not look cold.
  void ShareWithFoldedFunctions() {
    std::map<std::string, FunctionProfile> twins;
    for (const auto& [function, places] : entered_) {
      const std::string_view name = function->scopes[0].name;
      const auto own = profile_.functions.find(Printable(name));
      if (!function->entry || own == profile_.functions.end()) continue;
      const auto aliases = execution_.symbols().At(*function->entry);
      // GCC's debug info gives a static function its plain name, which is no twin of its symbol.
      if (aliases.size() < 2) continue;
      for (const FunctionSymbol& alias : aliases) {
        if (!IsVariantOf(alias.SourceName(), name))
          twins[Printable(alias.SourceName())].Add(own->second);
      }
    }
    profile_.functions.merge(twins);
  }

  void ListFunctions() {
    for (const FunctionSymbol& symbol : execution_.symbols().functions()) {
      if (const DebugFunction* function = debug_info_.FunctionAt(symbol.address))
        profile_.compiled_functions.insert(Printable(function->scopes[0].name));
    }
  }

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
    if (!is_new || options_.by_probes) return places;
    profile_.gcc_version = std::max(profile_.gcc_version, function.compiler.gcc_version);

    std::vector<uint64_t> totals(places.size());
    for (const DebugFunction::Span& span : function.spans) {
      uint64_t most = 0;
      for (const Execution::Run& run : execution_.RunsIn(span.first, span.end)) {
        most = std::max(most, run.count);
        const uint64_t bytes = std::min(run.end, span.end) - std::max(run.first, span.first);
        AddTo(totals[span.scope], Times(run.count, bytes));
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

  // Empty unless a function starts there.
  std::string_view FunctionEnteredAt(ElfAddress address) {
    const DebugFunction* function = debug_info_.FunctionAt(address);
    return function && function->entry == address ? function->scopes[0].name : "";
  }

  // Returns the function that a branch to the address calls, if it is a call.
  std::string_view CountEntry(ElfAddress target, uint64_t count) {
    std::string_view callee = FunctionEnteredAt(target);
    if (!callee.empty() && !options_.by_probes)
      AddTo(profile_.functions[Printable(callee)].head, count);
    if (!callee.empty() || !execution_.stubs().Contains(target)) return callee;
    const auto [address, import] = execution_.CalleeAt(target);
    callee = address ? FunctionEnteredAt(*address) : import;
    return callee.empty() ? execution_.stubs().ImportAt(target) : callee;
  }

  void CountCall(const Execution::Jump& jump) {
    const std::string_view callee = jump.to     ? CountEntry(*jump.to, jump.count)
                                    : jump.from ? execution_.stubs().ImportCalledAt(*jump.from)
                                                : "";
    const DebugFunction* caller =
        jump.from && !callee.empty() ? debug_info_.FunctionAt(*jump.from) : nullptr;
    if (!caller) return;
    const DebugFunction::Span& span = caller->SpanAt(*jump.from);
    if (options_.by_probes && !IsProbe(span.discriminator)) return;
    AddTo(LineOf(*caller, Enter(*caller), span).call_targets[Printable(callee)], jump.count);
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

  // clang emits no probes for AArch64's calls, but leaves their numbers in the discriminators.
  static bool IsProbe(uint32_t discriminator) {
    return (discriminator & 7) == 7 && discriminator > 7;
  }

  // clang packs a base discriminator and a duplication factor into one number, unless it uses
  // flow-sensitive discriminators. GCC's are plain numbers.
  bool IsPacked(const DebugFunction& function) const {
    return function.compiler.is_clang && !profile_.has_flow_sensitive_discriminators;
  }

  Location LocationOf(const DebugFunction& function, uint32_t scope, uint32_t line,
                      uint32_t discriminator) const {
    if (options_.by_probes)
      return {llvm::PseudoProbeDwarfDiscriminator::extractProbeIndex(discriminator), 0};
    return {(line - function.scopes[scope].declaration_line) & 0xffff,
            IsPacked(function) ? getUnsignedFromPrefixEncoding(discriminator) : discriminator};
  }

  // How many turns of the source's loop one turn of an unrolled or vectorised loop stands for.
  uint32_t DuplicationFactor(const DebugFunction& function, uint32_t discriminator) const {
    if (!IsPacked(function)) return 1;
    return std::max(1U,
                    getUnsignedFromPrefixEncoding(getNextComponentInDiscriminator(discriminator)));
  }

  const Execution& execution_;
  const SymbolizeOptions options_;
  DebugInfo debug_info_;
  const uint64_t smallest_instruction_;
  SourceProfile profile_;
  std::map<const DebugFunction*, Places> entered_;
};

}  // namespace

Symbolized Symbolize(const Execution& execution, const SymbolizeOptions& options) {
  return Symbolizer(execution, options).Run();
}

}  // namespace etmprof
