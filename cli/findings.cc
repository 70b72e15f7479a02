#include "cli/findings.h"

#include <fmt/format.h>

#include "io/printable.h"

namespace etmprof {

std::string FindingText(const Finding& finding, const Colours& colours) {
  const size_t status = static_cast<size_t>(finding.status);
  const std::array paints = {Colour::kGreen, Colour::kYellow, Colour::kRed};
  std::string text = fmt::format(
      "{} {:17}{}.\n", colours.Paint(paints[status], fmt::format("{:8}", kStatusNames[status])),
      finding.link, Printable(finding.summary));
  for (const auto& [label, value] : {std::pair("Evidence", finding.evidence),
                                     {"Who can fix it", finding.who},
                                     {"How", finding.fix}}) {
    if (!value.empty())
      text +=
          fmt::format("{:9}{}{}\n", "", colours.Paint(Colour::kDim, fmt::format("  {:15}", label)),
                      Printable(value));
  }
  return text;
}

}  // namespace etmprof
