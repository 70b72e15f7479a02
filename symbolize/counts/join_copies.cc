#include "symbolize/counts/join_copies.h"

#include <algorithm>
#include <optional>
#include <span>

namespace etmprof {

namespace {

struct SourceFunction {
  std::optional<FunctionProfile> copies, parts;

  void Add(CompiledFunction compiled) {
    auto& sum = compiled.is_part ? parts : copies;
    if (sum) return sum->Add(compiled.counts);
    sum = std::move(compiled.counts);
  }

  // The call of a part has a line that the part has too.
  FunctionProfile Take() {
    if (copies && parts) copies->Join(*parts);
    return std::move(copies ? *copies : *parts);
  }
};

}  // namespace

void JoinCopies(std::vector<CompiledFunction> compiled, SourceProfile& profile) {
  std::map<std::string, std::map<std::pair<std::string, uint32_t>, SourceFunction>> by_name;
  std::ranges::stable_partition(compiled, std::logical_not(), &CompiledFunction::is_part);
  for (CompiledFunction& function : compiled) {
    auto& namesakes = by_name[function.name];
    // A part need not name its file.
    const auto parent = std::ranges::find_if(namesakes, [&](const auto& other) {
      return function.is_part && function.file.empty() && other.first.second == function.line;
    });
    SourceFunction& source =
        parent == namesakes.end() ? namesakes[{function.file, function.line}] : parent->second;
    source.Add(std::move(function));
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
