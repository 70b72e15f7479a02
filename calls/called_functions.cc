#include "calls/called_functions.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>

#include "binary/demangle.h"
#include "binary/file_label.h"

namespace etmprof {

WantedName::WantedName(std::string_view text) : name_(text) {
  // A symbol and a path may each have an @ of their own.
  const size_t mark = std::min(text.find("@/"), text.rfind('@')), plus = text.rfind("+0x");
  uint64_t address = 0;
  if (mark > plus || plus == text.npos ||
      !absl::SimpleHexAtoi(std::string(text.substr(plus + 1)), &address))
    return;
  name_ = text.substr(0, mark);
  place_ = {std::string(text.substr(mark + 1, plus - mark - 1)), {address}};
}

std::string FunctionPlace::FileName() const { return path.substr(path.find_last_of("/@") + 1); }

std::string FunctionPlace::Text(bool has_folder) const {
  return fmt::format("{}+{:#x}", has_folder ? path : FileName(), address.value);
}

WantedName::Match WantedName::MatchOf(std::span<const std::string_view> names,
                                      const std::optional<FunctionPlace>& place) const {
  Match best = Match::kNone;
  if (place_ && !(place && place->address == place_->address &&
                  (place->path == place_->path || place->FileName() == place_->path)))
    return best;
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
    if (plain == name_ || Demangled(plain) == name_ ||
        WithoutSignature(FunctionName::Of(plain).source) == name_)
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
