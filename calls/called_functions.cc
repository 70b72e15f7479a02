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
  file_ = text.substr(mark + 1, plus - mark - 1);
  address_ = {address};
}

std::array<std::string_view, 3> FunctionPlace::Files() const {
  const std::string_view path = binary.path;
  return {path.substr(path.find_last_of("/@") + 1), path, binary.build_id};
}

WantedName::Match WantedName::MatchOf(std::span<const std::string_view> names,
                                      const std::optional<FunctionPlace>& place) const {
  Match best = Match::kNone;
  if (address_ &&
      !(place && place->address == address_ && std::ranges::count(place->Files(), file_)))
    return best;
  for (const std::string_view symbol : names) best = std::max(best, MatchOf(symbol));
  return best;
}

WantedName::Match WantedName::MatchOf(std::string_view symbol) const {
  const std::string whole = Demangled(symbol);
  if (symbol == name_ || whole == name_) return Match::kWhole;
  const bool is_part =
      whole.find(name_) != whole.npos || WithoutAbiTags(whole).find(name_) != whole.npos;
  if (!is_part && !symbol.starts_with(name_)) return Match::kNone;
  // Its parameters, tags, version and unique suffix may be left out. A stub is not the function.
  if (!symbol.ends_with("@plt")) {
    const std::string_view plain = WithoutUniqueSuffix(symbol.substr(0, symbol.find('@')));
    if (plain == name_ || Demangled(plain) == name_ || WithoutAbiTags(Demangled(plain)) == name_ ||
        WithoutSignature(FunctionName::Of(plain).source) == WithoutAbiTags(name_))
      return Match::kWhole;
  }
  return is_part ? Match::kPart : Match::kNone;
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
  if (is_new) {
    functions_.push_back({binary, Demangled(WithoutUniqueSuffix(name)), {}, first.address});
    by_address_[first.address].push_back(entry->second);
  }
  std::vector<std::string>& known = functions_[entry->second].symbols;
  for (const FunctionSymbol& symbol : symbols) {
    if (!std::ranges::count(known, symbol.name)) known.emplace_back(symbol.name);
  }
  return entry->second;
}

std::string CalledFunctions::PlaceOf(FunctionId id) const {
  const FunctionPlace place = functions_[id].Place();
  const auto is_shared = [&](std::string_view file) {
    return std::ranges::any_of(by_address_.at(place.address), [&](FunctionId neighbour) {
      const FunctionPlace other = functions_[neighbour].Place();
      return other.binary != place.binary && std::ranges::count(other.Files(), file);
    });
  };
  const auto files = place.Files();
  const std::string_view file = *std::find_if_not(files.begin(), files.end() - 1, is_shared);
  return fmt::format("{}+{:#x}", file, place.address.value);
}

}  // namespace etmprof
