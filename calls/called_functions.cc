#include "calls/called_functions.h"

#include <fmt/core.h>

#include <algorithm>

#include "binary/demangle.h"
#include "binary/file_label.h"

namespace etmprof {

namespace {

// Not if a name follows them, as that of a lambda in the function does.
bool AreParameters(std::string_view text) {
  if (!text.starts_with('(')) return false;
  int depth = 0;
  for (const char c : text) {
    depth += (c == '(') - (c == ')');
    if (c == ':' && depth == 0) return false;
  }
  return true;
}

}  // namespace

WantedName::WantedName(std::string_view text) : name_(text) {
  const size_t mark = text.rfind('@');
  if (mark == text.npos || text.find("+0x", mark) == text.npos) return;
  name_ = text.substr(0, mark);
  place_ = text.substr(mark + 1);
}

std::string WantedName::PlaceOf(std::string_view binary_path, ElfAddress address) {
  return fmt::format("{}+{:#x}", binary_path.substr(binary_path.find_last_of("/@") + 1),
                     address.value);
}

WantedName::Match WantedName::MatchOf(std::span<const std::string_view> names,
                                      std::string_view place) const {
  Match best = Match::kNone;
  if (!place_.empty() && place != place_) return best;
  for (const std::string_view symbol : names) best = std::max(best, MatchOf(symbol));
  return best;
}

WantedName::Match WantedName::MatchOf(std::string_view symbol) const {
  const std::string whole = Demangled(symbol);
  if (symbol == name_ || whole == name_) return Match::kWhole;
  if (whole.find(name_) == whole.npos && !symbol.starts_with(name_)) return Match::kNone;
  // Its parameters, version and unique suffix may be left out. A stub is not the function.
  if (!symbol.ends_with("@plt")) {
    const std::string_view plain = WithoutUniqueSuffix(symbol.substr(0, symbol.find('@')));
    const std::string name = Demangled(plain);
    if (plain == name_ || name == name_ ||
        (name.starts_with(name_) && AreParameters(name.substr(name_.size()))))
      return Match::kWhole;
  }
  return whole.find(name_) == whole.npos ? Match::kNone : Match::kPart;
}

WantedName::Match CalledFunction::MatchOf(const WantedName& wanted) const {
  if (name.empty()) return WantedName::Match::kNone;
  std::vector<std::string_view> names(symbols.begin(), symbols.end());
  names.push_back(name);
  return wanted.MatchOf(names, Place());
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
