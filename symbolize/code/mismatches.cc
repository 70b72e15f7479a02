#include "symbolize/code/mismatches.h"

#include <fmt/format.h>

#include "binary/symbols.h"

namespace etmprof {

std::string MostMismatchFunctions(const Section& section, const Binary& binary) {
  const Symbols symbols(binary.fullest());
  Counts<std::string> by_function;
  for (const auto& [start, count] : section.mismatches) {
    const auto address = binary.code->AddressOf({start});
    const FunctionSymbol* function = address ? symbols.AtOrBefore(*address) : nullptr;
    if (function) by_function.Add(std::string(function->name), count);
  }
  std::vector rows(by_function.begin(), by_function.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second; });
  constexpr size_t kMostNamed = 5;
  rows.resize(std::min(rows.size(), kMostNamed));
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const auto& [name, count] : rows) {
    names.push_back(fmt::format("{} ({})", name, count));
  }
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace etmprof
