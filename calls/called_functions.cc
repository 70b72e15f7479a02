#include "calls/called_functions.h"

#include <algorithm>

#include "binary/demangle.h"
#include "binary/file_label.h"

namespace etmprof {

CalledFunction::Match CalledFunction::MatchOf(std::string_view wanted) const {
  if (name.empty()) return Match::kNone;
  if (name == wanted || (name.starts_with(std::string(wanted) + "(") && !name.ends_with("@plt")) ||
      std::ranges::count(symbols, wanted))
    return Match::kWhole;
  return name.find(wanted) == name.npos ? Match::kNone : Match::kPart;
}

std::string CalledFunction::Label() const { return name.empty() ? FileLabel(binary.path) : name; }

FunctionId CalledFunctions::NumberOf(const BinaryName& binary,
                                     std::span<const FunctionSymbol> symbols) {
  const FunctionSymbol unnamed{}, &first = symbols.empty() ? unnamed : symbols[0];
  const std::string_view name = first.name.ends_with("@plt") ? first.name : first.Parsed().function;
  // Copies that have no original are known only by their name.
  const ElfAddress identity = name == first.name ? first.address : ElfAddress();
  const auto [entry, is_new] =
      numbers_.try_emplace({binary, std::string(name), identity}, functions_.size());
  if (is_new)
    functions_.push_back({binary, Demangled(WithoutUniqueSuffix(name)), {}, first.address});
  std::vector<std::string>& known = functions_[entry->second].symbols;
  for (const FunctionSymbol& symbol : symbols) {
    if (!std::ranges::count(known, symbol.name)) known.emplace_back(symbol.name);
  }
  return entry->second;
}

}  // namespace etmprof
