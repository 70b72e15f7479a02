#include "report/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "branchlist/graded_losses.h"
#include "io/printable.h"
#include "report/wording.h"

namespace etmprof {
namespace {

std::string Findings(const Section& section) {
  std::vector<std::string> parts;
  if (section.instructions) {
    parts.push_back(Quantity(section.instructions, "instructions"));
  } else if (!section.ranges.empty()) {
    parts.push_back(Quantity(Sum(section.ranges), "ranges"));
  }
  if (section.samples) parts.push_back(Quantity(section.samples, "samples"));
  if (!section.paths.empty())
    parts.push_back(Quantity(Sum(section.paths), "paths") + " unresolved");
  for (const auto& [cause, count] : section.losses.Rows()) {
    parts.push_back(fmt::format("{} lost ({})", Quantity(count, cause.unit), cause.name));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

std::string Summary(const BranchList& list, const InputCounts& inputs) {
  std::string text = fmt::format(
      "Read {}{}{}: {} of {} from {}.\n", Quantity(inputs.read, "inputs"),
      inputs.skipped.empty() ? "" : fmt::format(" and skipped {}", inputs.skipped.size()),
      inputs.duplicates ? fmt::format(", besides {}", Quantity(inputs.duplicates, "duplicates"))
                        : "",
      Quantity(list.totals.trace_bytes, "bytes"), list.IsOnlySampled() ? "samples" : "trace",
      Quantity(list.totals.recordings, "recordings"));

  std::vector<const Section*> sections;
  for (const Section& section : list.sections()) {
    if (section.HasTrace()) sections.push_back(&section);
  }
  std::ranges::stable_sort(sections, std::greater(), [](const Section* section) {
    return std::pair(section->instructions, Sum(section->paths) + section->samples);
  });
  constexpr size_t kMostListed = 12;
  for (const Section* section : FirstOf(sections, kMostListed)) {
    const SectionLabel& label = section->label;
    const bool has_namesake = std::ranges::count(sections, label.path, [](const Section* s) {
                                return s->label.path;
                              }) > 1;
    text += fmt::format("  {}: {}\n", Printable(has_namesake ? Describe(label) : label.path),
                        Findings(*section));
  }
  if (sections.size() > kMostListed) {
    text += fmt::format("  and {} more, which --stats lists\n", sections.size() - kMostListed);
  }
  if (list.HasSamples()) text += kEstimateNote;
  if (list.IsEmulated()) text += kEmulatedNote;
  if (list.HasStacks() && list.TotalInstructions()) {
    // Rounded down, so that 100% means all.
    const uint64_t permille =
        __uint128_t{list.InstructionsWithWholeStacks()} * 1000 / list.TotalInstructions();
    text += fmt::format("{}.{}% of the instructions have a whole stack.\n", permille / 10,
                        permille % 10);
  }

  return sections.empty() && list.TotalLosses() == Losses() ? text : text + LossText(list);
}

std::string LossText(const BranchList& list) {
  std::string text;
  for (const auto& [cause, count, share] : GradedLosses(list)) {
    text += fmt::format("  {}: {}, {}{}. {}\n", cause.SeverityName(), cause.name,
                        Quantity(count, cause.unit),
                        share ? fmt::format(" ({:.0f}% of all)", 100 * *share) : "", cause.advice);
  }
  if (!text.empty()) return "Lost:\n" + text;
  return list.IsOnlySampled() ? "No sample was lost.\n" : "No trace was lost.\n";
}

}  // namespace etmprof
