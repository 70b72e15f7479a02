#include "symbolize/stacks/nested_profile.h"

#include <filesystem>

#include "symbolize/counts/line_counter.h"
#include "symbolize/counts/probes.h"
#include "symbolize/dwarf/address_index.h"
#include "symbolize/stacks/pre_inliner.h"

namespace etmprof {
namespace {

class Nester {
 public:
  Nester(const Execution& execution, const DebugFiles& files, const SymbolizeOptions& options)
      : execution_(execution),
        shared_(execution),
        counter_(execution, shared_, files, options, BlankProfile(execution, options)) {
    if (options.by_probes) probes_.emplace(execution);
    size_t number = 0;
    for (const auto& unit : counter_.debug_info().Units()) {
      for (const auto& [first, end] : unit) units_.Add(first.value, end.value, number);
      ++number;
    }
    units_.Sort();
  }

  // Without link-time optimisation, the compiler has only the unit's own functions and its
  // headers'.
  bool CanInline(ElfAddress outermost, const InlinedCopy::Key& call) {
    const auto& [site, entry] = call;
    DebugInfo& debug_info = counter_.debug_info();
    const DebugFunction* callee = debug_info.FunctionAt(entry);
    const auto own = units_.At(outermost.value), other = units_.At(entry.value);
    // What a folded function is called depends on the caller.
    const auto aliases = execution_.symbols().At(entry);
    if (!callee || callee->entry != entry || own.empty() || other.empty() ||
        !counter_.PathTo(site) || !std::ranges::all_of(aliases, [&](const FunctionSymbol& alias) {
          return IsVariantOf(alias.SourceName(), aliases[0].SourceName());
        }))
      return false;
    if (own[0].value == other[0].value) return true;
    const std::string extension =
        std::filesystem::path(debug_info.FileOf(*callee).path).extension();
    return aliases[0].name.starts_with("_Z") && (extension.empty() || extension.starts_with(".h"));
  }

  void Nest(const InlinedCopies& copies, SourceProfile& callers) {
    for (const auto& [key, copy] : copies) {
      const Execution part(execution_, copy.counts);
      SourceProfile callee = counter_.CountPart(part);
      if (probes_) probes_->Count(part, callee);
      Nest(copy.inlined, callee);
      if (callee.functions.size() != 1) continue;
      auto& [name, profile] = *callee.functions.begin();
      profile.head = 0;
      profile.is_copy = true;
      Attach(*counter_.PathTo(key.first), name, profile, callers);
    }
  }

 private:
  static void Attach(const LineCounter::InlinePath& path, const std::string& name,
                     const FunctionProfile& callee, SourceProfile& callers) {
    const auto outermost = callers.functions.find(path[0].first);
    if (outermost == callers.functions.end()) return;
    FunctionProfile* caller = &outermost->second;
    for (size_t i = 0; i + 1 < path.size(); ++i) {
      AddTo(caller->total, callee.total);
      caller = &caller->inlined[{path[i].second, path[i + 1].first}];
    }
    AddTo(caller->total, callee.total);
    caller->inlined[{path.back().second, name}].Add(callee);
    if (const auto line = caller->lines.find(path.back().second); line != caller->lines.end())
      line->second.call_targets.erase(name);
  }

  const Execution& execution_;
  const SharedCode shared_;
  LineCounter counter_;
  std::optional<ProbeCounter> probes_;
  AddressIndex<size_t> units_;
};

}  // namespace

Symbolized SymbolizeContexts(const Section& section, const Execution& execution,
                             const DebugFiles& files, const SymbolizeOptions& options) {
  Nester nester(execution, files, options);
  Symbolized symbolized = Symbolize(execution, files, options);
  nester.Nest(PreInline(section, execution, std::bind_front(&Nester::CanInline, &nester)),
              symbolized.profile);
  symbolized.profile.is_pre_inlined = true;
  return symbolized;
}

}  // namespace etmprof
