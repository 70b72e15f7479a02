#include "symbolize/counts/join_copies.h"

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

namespace etmprof {

namespace {

struct SourceFunction {
  std::optional<FunctionProfile> copies, parts;

  void Add(bool is_part, FunctionProfile counts) {
    auto& sum = is_part ? parts : copies;
    if (sum) return sum->Add(counts);
    sum = std::move(counts);
  }

  // The call of a part has a line that the part has too.
  FunctionProfile Take() {
    if (copies && parts) copies->Join(*parts);
    return std::move(copies ? *copies : *parts);
  }
};

}  // namespace

void JoinCopies(CompiledFunctions compiled, SourceProfile& profile) {
  std::map<std::string, std::map<std::pair<std::string, uint32_t>, SourceFunction>> by_name;
  for (auto& [function, counts] : compiled) {
    auto& namesakes = by_name[function.name];
    // A part need not name its file.
    const auto parent = std::ranges::find_if(namesakes, [&](const auto& other) {
      return function.is_part && function.file.empty() && other.first.second == function.line;
    });
    SourceFunction& source =
        parent == namesakes.end() ? namesakes[{function.file, function.line}] : parent->second;
    source.Add(function.is_part, std::move(counts));
  }
  for (auto& [name, namesakes] : by_name) {
    std::vector<FunctionProfile> all;
    for (auto& [declaration, function] : namesakes) {
      all.push_back(function.Take());
      all.back().file = declaration.first.substr(declaration.first.rfind('/') + 1);
    }
    std::ranges::stable_sort(all, std::greater(), &FunctionProfile::total);
    profile.functions[name] = std::move(all[0]);
    for (FunctionProfile& other : std::span(all).subspan(1))
      profile.namesakes.emplace(name, std::move(other));
  }
}

}  // namespace etmprof
