#include "report/page.h"

#include <cmath>
#include <numeric>

#include "report/distinct_names.h"
#include "report/page_code.h"
#include "report/summary_json.h"
#include "report/wording.h"

namespace etmprof {
namespace {

constexpr std::string_view kPage =
#include "report/page/page.inc"
    ;

// Rows without keys, which would be most of the file.
Json Table(std::initializer_list<const char*> columns, Json rows) {
  return {{"columns", columns}, {"rows", std::move(rows)}};
}

// Null if it is the same.
Json Shortened(const std::string& name, const std::string& short_name) {
  return short_name == name ? Json() : Json(short_name);
}

// The overview's functions and then those that are only frames, as the page lists them.
std::vector<std::string> ListedNames(const Overview& overview, const StackTotals* stacks) {
  std::vector<NameInBinary> functions;
  functions.reserve(overview.functions.size());
  for (const Overview::Function& f : overview.functions) functions.push_back({f.name, f.binary});
  for (size_t i = 0; stacks && i < stacks->functions.size(); ++i) {
    if (!stacks->functions[i].flat)
      functions.push_back({stacks->tree.functions[i].name, stacks->functions[i].binary});
  }
  return DistinctNames(functions);
}

// Its other names, each as a symbol and then demangled if that differs. Null if it has none.
Json AliasesJson(const Overview& overview, const Overview::Function& function) {
  Json names;
  if (!function.symbol) return names;
  for (const FunctionSymbol& alias :
       overview.binaries[function.binary].examined->AliasesOf(*function.symbol)) {
    if (alias.name == function.symbol->name) continue;
    names.push_back(alias.name);
    if (const std::string name = Demangled(alias.name); name != alias.name && name != function.name)
      names.push_back(name);
  }
  return names;
}

Json ProfileJson(const PageProfile& profile, std::span<const std::string> short_names,
                 const std::vector<std::optional<size_t>>& code) {
  const Overview& overview = profile.overview;
  Json json = SummaryJson(overview, profile.list);
  json["inputs"] = profile.inputs;
  json["warnings"] = profile.warnings;
  json["functions"] = Table(
      {"name", "short_name", "symbol", "binary", "instructions", "calls", "address", "code_bytes",
       "covered_bytes", "code", "aliases"},
      Each(overview.functions, [&](const Overview::Function& f) {
        const size_t index = &f - overview.functions.data();
        return Json::array({f.name, Shortened(f.name, short_names[index]),
                            f.symbol ? Json(f.symbol->name) : Json(), f.binary, f.instructions,
                            f.calls, f.symbol ? Json(Hex(f.symbol->address.value)) : Json(),
                            f.symbol ? f.symbol->size : 0, f.covered_bytes, OrNull(code[index]),
                            AliasesJson(overview, f)});
      }));
  json["call_sites"] =
      Table({"caller", "address", "is_indirect", "count", "callee", "stub"},
            Each(overview.call_sites, [](const CallSite& site) {
              return Json::array({site.caller, Hex(site.address.value), int{site.is_indirect},
                                  site.count, OrNull(site.callee), OrNull(site.stub)});
            }));
  return json;
}

// No node is larger than its parent, and a tie goes to the earlier, so each one's parent is kept.
void AddLargestNodes(const StackTotals& stacks, Json& json) {
  constexpr size_t kMostNodes = 50'000;
  const std::vector<CallTree::Node>& nodes = stacks.tree.nodes;
  std::vector<uint32_t> order(nodes.size()), numbers(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t i) { return stacks.inclusive[i]; });
  uint32_t number = 0;
  json["nodes"] =
      Table({"parent", "function", "inclusive", "calls"},
            Each(FirstOf(order, kMostNodes), [&](uint32_t i) {
              const auto& [parent, function, own, calls] = nodes[i];
              numbers[i] = number++;
              return Json::array({parent == CallTree::kNoParent ? Json() : Json(numbers[parent]),
                                  function, stacks.inclusive[i], calls});
            }));
  json["all_nodes"] = nodes.size();
  json["largest_left_out"] = nodes.size() > kMostNodes ? stacks.inclusive[order[kMostNodes]] : 0;
}

// The sums are of the whole tree, though only part of it may be in the page.
// `short_names` are of the functions that are only frames.
Json StacksJson(const StackTotals& stacks, const BranchList& list,
                std::span<const std::string> short_names,
                const std::vector<std::optional<size_t>>& code) {
  Json json = {{"instructions", stacks.instructions},
               {"whole_share", 1.0 * list.InstructionsWithWholeStacks() /
                                   std::max<uint64_t>(1, list.TotalInstructions())}};
  auto short_name = short_names.begin();
  json["functions"] = Table(
      {"function", "own", "inclusive", "calls", "name", "short_name", "symbol", "binary", "code",
       "is_inlined"},
      Each(stacks.functions, [&](const StackTotals::Function& f) {
        if (f.flat) return Json::array({*f.flat, f.own, f.inclusive});
        const size_t index = &f - stacks.functions.data();
        const CallTree::Function& named = stacks.tree.functions[index];
        return Json::array({Json(), f.own, f.inclusive, f.calls, named.name,
                            Shortened(named.name, *short_name++), named.linkage_name,
                            OrNull(f.binary), OrNull(code[index]), f.binary && !named.symbol});
      }));
  json["edges"] =
      Table({"caller", "callee", "inclusive", "calls"},
            Each(stacks.edges, [](const StackTotals::Edge& edge) {
              return Json::array({edge.caller, edge.callee, edge.inclusive, edge.calls});
            }));
  AddLargestNodes(stacks, json);
  return json;
}

Json ComparisonJson(const Comparison& comparison, const std::map<std::string, size_t>& numbers) {
  Json json = {{"overlap", comparison.overlap},
               {"is_by_instruction", comparison.is_by_instruction},
               {"uncompared", comparison.uncompared},
               {"totals", comparison.totals},
               {"gaps", comparison.gaps},
               {"compared_branches", comparison.compared_branches}};
  const std::vector<std::string> short_names = DistinctNamesOf(comparison.functions);
  json["functions"] =
      Table({"name", "short_name", "symbol", "old", "new", "problem"},
            Each(comparison.functions, [&](const Comparison::Function& f) {
              return Json::array({f.name,
                                  Shortened(f.name, short_names[&f - comparison.functions.data()]),
                                  f.key, f.before, f.after, f.problem});
            }));
  json["turned_branches"] = Each(comparison.turned_branches, [&](const Comparison::Branch& branch) {
    const auto site_json = [&](const Comparison::Site& site) -> Json {
      const auto number = numbers.find(site.function_key);
      return {{"function", number == numbers.end() ? Json() : Json(number->second)},
              {"address", Hex(site.address.value)}};
    };
    return Json{{"name", branch.function}, {"place", branch.place},
                {"old", branch.before},    {"new", branch.after},
                {"runs", branch.count},    {"sites", Each(branch.sites, site_json)}};
  });
  return json;
}

std::vector<size_t> HottestFirst(const Overview& overview) {
  std::vector<size_t> order(overview.functions.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// The page links to the lines of the hottest indirect calls, however cold their functions are.
void PromoteIndirectCallers(const Overview& overview, std::vector<size_t>& order) {
  constexpr size_t kVeryHottest = 100;
  std::set<std::pair<size_t, ElfAddress>> hot_sites;
  for (const Overview::IndirectCall& call : overview.indirect_calls)
    hot_sites.emplace(call.binary, call.address);
  std::set<size_t> callers;
  for (const CallSite& site : overview.call_sites) {
    if (hot_sites.contains({overview.functions[site.caller].binary, site.address}))
      callers.insert(site.caller);
  }
  std::ranges::stable_partition(order,
                                [&](size_t i) { return i < kVeryHottest || callers.contains(i); });
}

std::string PageWith(const Json& data, const PageCode& code) {
  const std::string data_text = JsonText(data, -1);
  std::string page;
  std::string_view rest = kPage;
  for (const auto& [mark, text] :
       {std::pair<std::string_view, std::string_view>("@DATA@", data_text),
        {"@CODE@", code.text()}}) {
    const size_t place = rest.find(mark);
    page += rest.substr(0, place);
    rest.remove_prefix(place + mark.size());
    // With no '<' in it, nothing in a name can end the script element.
    for (const char c : text) page += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  }
  return page.append(rest);
}

}  // namespace

std::string ReportPage(const PageProfile& profile, const std::optional<StackTotals>& stacks,
                       const Extras& extras, std::optional<size_t> most_functions,
                       Annotator& annotator) {
  CodeChoice choice{{}, HottestFirst(profile.overview), most_functions};
  for (const auto& [index, annotation] : profile.overview.annotations)
    choice.named.push_back(index);
  if (!most_functions) PromoteIndirectCallers(profile.overview, choice.wanted);
  PageCode code(annotator);
  const auto names = ListedNames(profile.overview, stacks ? &*stacks : nullptr);
  Json json = ProfileJson(profile, names, code.Add(profile.overview, choice, 1));
  if (stacks) {
    json["stacks"] = StacksJson(*stacks, profile.list,
                                std::span(names).subspan(profile.overview.functions.size()),
                                code.AddInlined(profile.overview, *stacks, most_functions));
  }
  extras.AddTo(json, true);
  return PageWith({{"profiles", Json::array({std::move(json)})}}, code);
}

std::string DiffPage(const std::array<PageProfile, 2>& sides, const Comparison& comparison,
                     std::optional<size_t> most_functions, Annotator& annotator) {
  std::map<std::string, size_t> numbers;
  for (const Comparison::Function& function : comparison.functions)
    numbers.emplace(function.key, numbers.size());
  std::set<std::string_view> turned;
  for (const Comparison::Branch& branch : comparison.turned_branches) {
    for (const Comparison::Site& site : branch.sites) turned.insert(site.function_key);
  }
  PageCode code(annotator);
  Json data = {{"comparison", ComparisonJson(comparison, numbers)}};
  data["profiles"] = Each(sides, [&](const PageProfile& side) {
    const Overview& overview = side.overview;
    std::vector<size_t> compared, order = HottestFirst(overview);
    compared.reserve(order.size());
    for (const Overview::Function& f : overview.functions)
      compared.push_back(
          numbers.at(comparison.KeyOf(*overview.binaries[f.binary].examined, f.symbol)));
    std::ranges::stable_sort(order, std::greater(), [&](size_t index) {
      const Comparison::Function& function = comparison.functions[compared[index]];
      return std::pair(!most_functions && turned.contains(function.key),
                       std::abs(function.Change()));
    });
    Json json = ProfileJson(side, ListedNames(overview, nullptr),
                            code.Add(overview, {{}, order, most_functions}, 0.5));
    json["compared"] = compared;
    return json;
  });
  return PageWith(data, code);
}

}  // namespace etmprof
