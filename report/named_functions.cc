#include "report/named_functions.h"

#include <algorithm>

#include "binary/demangle.h"
#include "io/error.h"

namespace etmprof {

namespace {

class NameMatches {
 public:
  explicit NameMatches(const std::string& wanted) : wanted_(wanted) {}

  void Consider(size_t index, std::string_view symbol,
                std::span<const FunctionSymbol> aliases = {}) {
    Match best = MatchOf(symbol);
    for (const FunctionSymbol& alias : aliases) {
      if (alias.name != symbol) best = std::max(best, MatchOf(alias.name));
    }
    if (best != Match::kNone) (best == Match::kExact ? exact : partial).push_back(index);
  }

  const std::vector<size_t>& Best() const { return exact.empty() ? partial : exact; }

  std::vector<size_t> exact, partial;

 private:
  enum class Match { kNone, kPartial, kExact };

  Match MatchOf(std::string_view symbol) const {
    const std::string name = Demangled(symbol);
    const bool is_version = symbol.starts_with(wanted_ + "@") && !symbol.ends_with("@plt");
    if (symbol == wanted_ || name == wanted_ || name.starts_with(wanted_ + "(") || is_version)
      return Match::kExact;
    return name.find(wanted_) == name.npos ? Match::kNone : Match::kPartial;
  }

  const std::string& wanted_;
};

std::span<const FunctionSymbol> AliasesAt(const Overview& overview, size_t index) {
  const Overview::Function& function = overview.functions[index];
  return overview.binaries[function.binary].examined->AliasesOf(*function.symbol);
}

}  // namespace

NamedFunctions FunctionsNamed(const Overview& overview, const std::string& name) {
  NameMatches own(name), copies(name);
  for (size_t i = 0; i < overview.functions.size(); ++i) {
    if (const FunctionSymbol* symbol = overview.functions[i].symbol)
      own.Consider(i, symbol->name, AliasesAt(overview, i));
  }
  const std::vector<InlinedFunction> inlined = InlinedFunctionsOf(overview);
  for (size_t i = 0; i < inlined.size(); ++i) copies.Consider(i, inlined[i].symbol);
  if (own.Best().empty() && copies.Best().empty())
    throw Error(
        "no function that is known to have run has '{}' in its name. `etmprof report --top 1000` "
        "lists them. Names need the binaries under --symdir, and inlined functions their debug "
        "info",
        name);
  const bool is_exact = !own.exact.empty() || !copies.exact.empty();
  NamedFunctions named{is_exact ? own.exact : own.partial};
  for (const size_t index : is_exact ? copies.exact : copies.partial)
    named.inlined.push_back(inlined[index]);
  return named;
}

std::vector<size_t> FramesNamed(const Overview& overview, const StackTotals& stacks,
                                const std::string& name) {
  NameMatches matches(name);
  for (size_t i = 0; i < stacks.functions.size(); ++i) {
    const CallTree::Function& named = stacks.tree.functions[i];
    const std::optional<size_t> flat = stacks.functions[i].flat;
    if (!stacks.functions[i].inclusive) continue;
    matches.Consider(i, named.linkage_name.empty() ? named.name : named.linkage_name,
                     flat ? AliasesAt(overview, *flat) : std::span<const FunctionSymbol>());
  }
  std::vector<size_t> frames = matches.Best();
  std::ranges::stable_sort(frames, std::greater(),
                           [&](size_t i) { return stacks.functions[i].inclusive; });
  return frames;
}

}  // namespace etmprof
