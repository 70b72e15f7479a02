// A comparison, as text and as JSON.
#include <fmt/format.h>

#include "io/printable.h"
#include "report/comparison.h"
#include "report/json.h"
#include "report/wording.h"

namespace etmprof {

std::string Comparison::Text(size_t rows, const Colours& colours) const {
  std::string text = fmt::format(
      "{}, by {}.\n", colours.Paint(Colour::kBold, fmt::format("Overlap: {:.2f}%", 100 * overlap)),
      is_by_instruction ? "instruction" : "function where the builds differ");
  if (uncompared > 0)
    text += fmt::format("Another {:.2f}% is in builds without symbols, and was not compared.\n",
                        100 * uncompared);
  for (const std::string& path : missing_binaries)
    text += fmt::format("{} was not found, and is left out.\n", Printable(path));
  const auto heading = [&](std::string_view title, std::string_view columns) {
    return fmt::format("\n{}\n{}\n", colours.Paint(Colour::kBold, title),
                       colours.Paint(Colour::kDim, columns));
  };
  for (const int sign : {1, -1}) {
    constexpr double kLeastShown = 0.00005;
    for (size_t i = 0; i < std::min(rows, functions.size()); ++i) {
      const auto& [name, before, after, key] = functions[sign > 0 ? i : functions.size() - 1 - i];
      if (sign * (after - before) < kLeastShown) break;
      if (i == 0)
        text +=
            heading(sign > 0 ? "Gained most" : "Lost most", " change      old      new  function");
      text += fmt::format("{} {:7.2f}% {:7.2f}%  {}\n",
                          colours.Paint(sign > 0 ? Colour::kGreen : Colour::kRed,
                                        fmt::format("{:+7.2f}", 100 * (after - before))),
                          100 * before, 100 * after, ShortName(name));
    }
  }
  const std::string title =
      fmt::format("Branches that changed direction: {} of the {} that both sides have",
                  turned_branches.size(), compared_branches);
  if (turned_branches.empty()) return text + "\n" + title + ".\n";
  text += heading(title, "   old     new           runs  where (shares are of the old usual way)");
  for (const auto& [function, place, before, after, count, sites] : FirstOf(turned_branches, rows))
    text += fmt::format("{:5.1f}%  {:5.1f}% {:>14}  {}, {}\n", 100 * before, 100 * after,
                        fmt::group_digits(count), ShortName(function), Printable(place));
  return text;
}

std::string Comparison::Json() const {
  etmprof::Json json = {{"overlap", overlap},
                        {"by", is_by_instruction ? "instruction" : "function"},
                        {"uncompared", uncompared},
                        {"missing_binaries", missing_binaries},
                        {"compared_branches", compared_branches}};
  json["functions"] = json["turned_branches"] = etmprof::Json::array();
  for (const auto& [name, before, after, key] : functions)
    json["functions"].push_back({{"name", name}, {"old", before}, {"new", after}});
  for (const auto& [function, place, before, after, count, sites] : turned_branches)
    json["turned_branches"].push_back({{"function", function},
                                       {"place", place},
                                       {"old", before},
                                       {"new", after},
                                       {"runs", count}});
  return JsonText(json);
}

}  // namespace etmprof
