#include "report/page.h"

#include <cmath>
#include <numeric>

#include "report/summary_json.h"
#include "report/wording.h"

namespace etmprof {
namespace {

constexpr std::string_view kPage =
#include "report/page/page.inc"
#include "report/page_code.h"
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

std::string ReportPage(const PageProfile& profile, const std::vector<size_t>& named,
                       std::optional<size_t> most_functions, Annotator& annotator) {
  CodeChoice choice{named, HottestFirst(profile.overview), most_functions};
  if (!most_functions) PromoteIndirectCallers(profile.overview, choice.wanted);
  PageCode code(annotator);
  const auto lines = code.Add(profile.overview, choice, 1);
  return PageWith({{"profiles", Json::array({ProfileJson(profile, lines)})}}, code);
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
