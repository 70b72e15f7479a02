#include "report/page.h"

#include <cmath>
#include <numeric>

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

// Null if it is no shorter.
Json Shortened(const std::string& name) {
  const std::string short_name = ShortName(name);
  return short_name.size() < name.size() ? Json(short_name) : Json();
}

Json ProfileJson(const PageProfile& profile, const std::vector<std::optional<size_t>>& code) {
  const Overview& overview = profile.overview;
  Json json = SummaryJson(overview, profile.list);
  json["inputs"] = profile.inputs;
  json["warnings"] = profile.warnings;
  json["functions"] =
      Table({"name", "short_name", "symbol", "binary", "instructions", "calls", "address",
             "code_bytes", "covered_bytes", "code"},
            Each(overview.functions, [&](const Overview::Function& f) {
              return Json::array(
                  {f.name, Shortened(f.name), f.symbol ? Json(f.symbol->name) : Json(), f.binary,
                   f.instructions, f.calls, f.symbol ? Json(Hex(f.symbol->address.value)) : Json(),
                   f.symbol ? f.symbol->size : 0, f.covered_bytes,
                   OrNull(code[&f - overview.functions.data()])});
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
Json StacksJson(const StackTotals& stacks, const BranchList& list) {
  Json json = {{"instructions", stacks.instructions},
               {"whole_share", 1.0 * list.InstructionsWithWholeStacks() /
                                   std::max<uint64_t>(1, list.TotalInstructions())}};
  json["functions"] =
      Table({"function", "own", "inclusive", "calls", "name", "short_name", "symbol", "binary"},
            Each(stacks.functions, [&](const StackTotals::Function& f) {
              if (f.flat) return Json::array({*f.flat, f.own, f.inclusive});
              const CallTree::Function& named = stacks.tree.functions[&f - stacks.functions.data()];
              return Json::array({Json(), f.own, f.inclusive, f.calls, named.name,
                                  Shortened(named.name), named.linkage_name, OrNull(f.binary)});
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
               {"compared_branches", comparison.compared_branches}};
  json["functions"] =
      Table({"name", "short_name", "symbol", "old", "new"},
            Each(comparison.functions, [](const Comparison::Function& f) {
              return Json::array({f.name, Shortened(f.name), f.key, f.before, f.after});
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
                       const std::vector<size_t>& named, std::optional<size_t> most_functions,
                       Annotator& annotator) {
  CodeChoice choice{named, HottestFirst(profile.overview), most_functions};
  if (!most_functions) PromoteIndirectCallers(profile.overview, choice.wanted);
  PageCode code(annotator);
  Json json = ProfileJson(profile, code.Add(profile.overview, choice, 1));
  if (stacks) json["stacks"] = StacksJson(*stacks, profile.list);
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
          numbers.at(Comparison::KeyOf(*overview.binaries[f.binary].examined, f.symbol)));
    std::ranges::stable_sort(order, std::greater(), [&](size_t index) {
      const Comparison::Function& function = comparison.functions[compared[index]];
      return std::pair(!most_functions && turned.contains(function.key),
                       std::abs(function.after - function.before));
    });
    Json json = ProfileJson(side, code.Add(overview, {{}, order, most_functions}, 0.5));
    json["compared"] = compared;
    return json;
  });
  return PageWith(data, code);
}

}  // namespace etmprof
