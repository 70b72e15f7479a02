// A comparison, as text and as JSON.
#include <fmt/format.h>

#include "io/printable.h"
#include "report/comparison.h"
#include "report/distinct_names.h"
#include "report/json.h"
#include "report/summary.h"
#include "report/summary_json.h"
#include "report/wording.h"

namespace etmprof {
namespace {

std::string TableHeading(std::string_view title, std::string_view columns, const Colours& colours) {
  return fmt::format("\n{}\n{}\n", colours.Paint(Colour::kBold, title),
                     colours.Paint(Colour::kDim, columns));
}

std::string OverlapText(const Comparison& comparison, const Colours& colours) {
  std::string text = fmt::format(
      "{}, by {}.\n",
      colours.Paint(Colour::kBold, fmt::format("Overlap: {:.2f}%", 100 * comparison.overlap)),
      comparison.is_by_instruction ? "instruction"
      : comparison.builds_differ   ? "function where the builds differ"
                                   : "function where binaries share a name or a function");
  if (comparison.uncompared > 0)
    text += fmt::format("Another {:.2f}% is in builds without symbols, and was not compared.\n",
                        100 * comparison.uncompared);
  for (const std::string& path : comparison.missing_binaries)
    text += fmt::format("{} was not found, and is left out.\n", Printable(path));
  for (const std::string& gap : comparison.gaps) text += Printable(gap) + ".\n";
  return text;
}

// What bears on every figure, and so comes before them.
std::string CaveatsText(const BranchList& list, std::string_view side) {
  std::string text;
  if (list.HasSamples()) text += fmt::format("On the {} side: {}", side, kEstimateNote);
  if (list.IsEmulated()) text += fmt::format("On the {} side: {}", side, kEmulatedNote);
  return text;
}

std::string MovedText(const Comparison& comparison, size_t rows, const Colours& colours) {
  constexpr double kLeastShown = 0.00005;
  const std::vector<Comparison::Function>& all = comparison.functions;
  std::vector<Comparison::Function> shown;
  for (const int sign : {1, -1}) {
    for (size_t i = 0; i < std::min(rows, all.size()); ++i) {
      const Comparison::Function& function = all[sign > 0 ? i : all.size() - 1 - i];
      if (sign * function.Change() >= kLeastShown) shown.push_back(function);
    }
  }
  const std::vector<std::string> names = DistinctNamesOf(shown);
  std::string text;
  for (size_t i = 0; i < shown.size(); ++i) {
    const Comparison::Function& function = shown[i];
    const bool gained = function.Change() > 0;
    if (i == 0 || gained != (shown[i - 1].Change() > 0))
      text += TableHeading(gained ? "Gained most" : "Lost most",
                           " change      old      new  function", colours);
    text += fmt::format(
        "{} {:7.2f}% {:7.2f}%  {}  {}\n",
        colours.Paint(gained ? Colour::kGreen : Colour::kRed,
                      fmt::format("{:+7.2f}", 100 * function.Change())),
        100 * function.before, 100 * function.after, names[i],
        colours.Paint(Colour::kDim, Printable(fmt::to_string(fmt::join(function.binaries, ", ")))));
  }
  return text;
}

std::string TurnsText(const Comparison& comparison, size_t rows, const Colours& colours) {
  const std::string title =
      fmt::format("Branches that changed direction: {} of the {} that both sides have",
                  comparison.turned_branches.size(), comparison.compared_branches);
  if (comparison.turned_branches.empty()) return "\n" + title + ".\n";
  std::string text = TableHeading(
      title, "   old     new           runs  where (shares are of the old usual way)", colours);
  const auto shown = FirstOf(comparison.turned_branches, rows);
  // Each row is given a binary of its own, so that one function's rows are not numbered.
  std::vector<NameInBinary> functions;
  functions.reserve(shown.size());
  for (const Comparison::Branch& branch : shown)
    functions.push_back({branch.function, functions.size()});
  const std::vector<std::string> names = DistinctNames(functions);
  for (size_t i = 0; i < shown.size(); ++i)
    text += fmt::format("{:5.1f}%  {:5.1f}% {:>14}  {}, {}\n", 100 * shown[i].before,
                        100 * shown[i].after, fmt::group_digits(shown[i].count), names[i],
                        Printable(shown[i].place));
  return text;
}

}  // namespace

std::string Comparison::Text(const Lists& lists, size_t rows, const Colours& colours) const {
  std::string text = OverlapText(*this, colours);
  for (const int side : {0, 1}) text += CaveatsText(*lists[side], kSideNames[side]);
  text += MovedText(*this, rows, colours) + TurnsText(*this, rows, colours);
  for (const int side : {0, 1}) {
    text += fmt::format(
        "\n{}\n{}",
        colours.Paint(Colour::kBold, fmt::format("Trust in the {} side", kSideNames[side])),
        LossText(*lists[side]));
  }
  return text;
}

std::string Comparison::Json(const Lists& lists) const {
  etmprof::Json json = {{"overlap", overlap},
                        {"by", is_by_instruction ? "instruction" : "function"},
                        {"uncompared", uncompared},
                        {"missing_binaries", missing_binaries},
                        {"compared_branches", compared_branches}};
  json["functions"] = json["turned_branches"] = etmprof::Json::array();
  for (const int side : {0, 1}) {
    json[kSideNames[side]] = {{"is_estimate", lists[side]->HasSamples()},
                              {"is_emulated", lists[side]->IsEmulated()},
                              {"losses", LossesJson(*lists[side])}};
  }
  for (const auto& [name, before, after, key, binaries, problem] : functions) {
    if (before == 0 && after == 0) continue;  // Its binary is left out.
    json["functions"].push_back({{"name", name},
                                 {"old", before},
                                 {"new", after},
                                 {"binaries", binaries},
                                 {"problem", problem}});
  }
  for (const auto& [function, place, before, after, count, sites] : turned_branches)
    json["turned_branches"].push_back({{"function", function},
                                       {"place", place},
                                       {"old", before},
                                       {"new", after},
                                       {"runs", count}});
  return JsonText(json);
}

}  // namespace etmprof
