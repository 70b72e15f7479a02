#include "report/named_functions.h"

#include <algorithm>
#include <optional>

#include "calls/called_functions.h"
#include "io/error.h"

namespace etmprof {

namespace {

class NameMatches {
 public:
  NameMatches(const Overview& overview, const std::string& wanted)
      : overview_(overview), wanted_(wanted) {}

  // `flat` is its index in the overview, if it has code of its own.
  void Consider(size_t index, std::string_view symbol, std::optional<size_t> flat) {
    std::vector<std::string_view> names = {symbol};
    std::optional<FunctionPlace> place;
    if (flat) {
      const Overview::Function& function = overview_.functions[*flat];
      const ExaminedBinary& binary = *overview_.binaries[function.binary].examined;
      place = {binary.section.label.name(), function.symbol->address};
      for (const FunctionSymbol& alias : binary.AliasesOf(*function.symbol)) {
        if (alias.name != symbol) names.push_back(alias.name);
      }
    }
    const WantedName::Match match = wanted_.MatchOf(names, place);
    if (match != WantedName::Match::kNone)
      (match == WantedName::Match::kWhole ? exact : partial).push_back(index);
  }

  const std::vector<size_t>& Best() const { return exact.empty() ? partial : exact; }

  std::vector<size_t> exact, partial;

 private:
  const Overview& overview_;
  const WantedName wanted_;
};

}  // namespace

NamedFunctions FunctionsNamed(const Overview& overview, const std::string& name,
                              InlinedCopies wanted) {
  NameMatches own(overview, name), copies(overview, name);
  for (size_t i = 0; i < overview.functions.size(); ++i) {
    if (const FunctionSymbol* symbol = overview.functions[i].symbol)
      own.Consider(i, symbol->name, i);
  }
  if (wanted == InlinedCopies::kIfNoSymbol && !own.exact.empty()) return {own.exact};
  const std::vector<InlinedFunction> inlined = InlinedFunctionsOf(overview);
  for (size_t i = 0; i < inlined.size(); ++i) copies.Consider(i, inlined[i].symbol, std::nullopt);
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
  NameMatches matches(overview, name);
  for (size_t i = 0; i < stacks.functions.size(); ++i) {
    const CallTree::Function& named = stacks.tree.functions[i];
    if (!stacks.functions[i].inclusive) continue;
    matches.Consider(i, named.linkage_name.empty() ? named.name : named.linkage_name,
                     stacks.functions[i].flat);
  }
  std::vector<size_t> frames = matches.Best();
  std::ranges::stable_sort(frames, std::greater(),
                           [&](size_t i) { return stacks.functions[i].inclusive; });
  return frames;
}

}  // namespace etmprof
