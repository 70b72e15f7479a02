#include "report/distinct_names.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <map>

#include "io/printable.h"
#include "report/wording.h"

namespace etmprof {

namespace {

// Takes a name with its namespaces, or one other character, from the start. It is empty at the end.
std::string_view TakeToken(std::string_view& rest) {
  const auto is_letter = [](char c) {
    return llvm::isAlnum(c) || c == '_' || c == ':' || !llvm::isASCII(c);
  };
  const size_t letters = std::ranges::find_if_not(rest, is_letter) - rest.begin();
  const std::string_view token = rest.substr(0, std::max<size_t>(1, letters));
  rest.remove_prefix(token.size());
  return token;
}

// A function whose short name is another's too.
struct Lookalike {
  size_t index;
  std::string_view rest;  // Of its whole name.
  std::vector<std::string> differences;
};

// Reads the names side by side. Wherever they part, each notes the word that it goes on with.
void NoteDifferences(const std::vector<Lookalike*>& group, size_t most) {
  while (group.size() > 1 && most > 0) {
    std::map<std::string_view, std::vector<Lookalike*>> ways;
    for (Lookalike* each : group) ways[TakeToken(each->rest)].push_back(each);
    if (ways.size() == 1 && ways.contains("")) return;
    if (ways.size() == 1) continue;
    for (const auto& [token, followers] : ways) {
      const std::string_view word = token.substr(token.rfind(':') + 1);
      const bool ends_name = word.find_first_not_of("<>(), ") == word.npos;
      for (Lookalike* each : followers) {
        if (!ends_name) each->differences.push_back(Printable(word));
      }
      NoteDifferences(followers, most - 1);
    }
    return;
  }
}

}  // namespace

std::vector<std::string> DistinctNames(std::span<const NameInBinary> functions) {
  constexpr size_t kMostDifferences = 4;
  std::vector<std::string> names(functions.size());
  std::map<std::string, std::vector<Lookalike>> groups;
  for (size_t i = 0; i < functions.size(); ++i)
    groups[ShortName(functions[i].name)].push_back({i, functions[i].name});
  for (auto& [short_name, lookalikes] : groups) {
    std::vector<Lookalike*> group;
    group.reserve(lookalikes.size());
    for (Lookalike& each : lookalikes) group.push_back(&each);
    NoteDifferences(group, kMostDifferences);
    std::map<std::pair<std::string, std::optional<size_t>>, int> uses;
    for (const auto& [index, rest, differences] : lookalikes) {
      std::string& name = names[index];
      name = short_name;
      if (!differences.empty()) name += fmt::format(" [{}]", fmt::join(differences, ", "));
      if (const int use = ++uses[{name, functions[index].binary}]; use > 1)
        name += fmt::format(" #{}", use);
    }
  }
  return names;
}

}  // namespace etmprof
