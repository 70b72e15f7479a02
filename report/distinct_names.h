#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace etmprof {

struct NameInBinary {
  std::string_view name;
  std::optional<size_t> binary;
};

// Short names for the rows of one table. Where those of different functions would be alike, each
// gets the words in which it differs, as in `Table<>::Find() [int]`, or else a number, as in
// `Help() #2`. Namesakes in different binaries stay alike, since tables name the binary.
std::vector<std::string> DistinctNames(std::span<const NameInBinary> functions);

// For rows that have a `name`, and perhaps a `binary`.
std::vector<std::string> DistinctNamesOf(const auto& rows) {
  std::vector<NameInBinary> functions;
  functions.reserve(rows.size());
  for (const auto& row : rows) {
    functions.push_back({row.name});
    if constexpr (requires { row.binary; }) functions.back().binary = row.binary;
  }
  return DistinctNames(functions);
}

}  // namespace etmprof
