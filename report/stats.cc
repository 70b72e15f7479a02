#include "report/stats.h"

#include "report/json.h"

namespace etmprof {
namespace {

Json ToJson(const Losses& losses) {
  Json json = Json::object();
  for (const auto& [cause, count] : losses.Rows()) json[std::string(cause.name)] = count;
  return json;
}

}  // namespace

std::string StatsJson(const BranchList& list, const InputCounts& inputs) {
  Json binaries = Json::array();
  uint64_t unresolved = 0;
  for (const Section& section : list.sections()) {
    if (!section.HasTrace()) continue;
    AddTo(unresolved, Sum(section.paths));
    binaries.push_back({{"path", section.label.path},
                        {"build_id", section.label.build_id},
                        {"recordings", section.recordings},
                        {"instructions", section.instructions},
                        {"unresolved_paths", Sum(section.paths)},
                        {"lost", ToJson(section.losses)}});
    if (section.samples) binaries.back()["samples"] = section.samples;
  }
  Json skipped = Json::array();
  for (const auto& [name, cause] : inputs.skipped)
    skipped.push_back({{"input", name}, {"cause", cause}});
  Json stats = {{"inputs", inputs.read},
                {"skipped_inputs", inputs.skipped.size()},
                {"duplicate_inputs", inputs.duplicates},
                {"passed_over", inputs.passed_over},
                {"is_estimate", list.HasSamples()},
                {"is_emulated", list.IsEmulated()},
                {"recordings", list.totals.recordings},
                {"trace_bytes", list.totals.trace_bytes},
                {"instructions", list.TotalInstructions()},
                {"unresolved_paths", unresolved},
                {"lost", ToJson(list.TotalLosses())},
                {"binaries", binaries},
                {"skipped", skipped}};
  if (list.HasStacks())
    stats["instructions_with_whole_stacks"] = list.InstructionsWithWholeStacks();
  return JsonText(stats);
}

}  // namespace etmprof
