#include "report/summary_json.h"

#include "branchlist/graded_losses.h"

namespace etmprof {

Json LossesJson(const BranchList& list) {
  return Each(GradedLosses(list), [](const auto& row) -> Json {
    const auto& [cause, count, large_share] = row;
    return {{"cause", cause.name},
            {"count", count},
            {"unit", cause.unit},
            {"share", OrNull(large_share)},
            {"severity", cause.SeverityName()},
            {"advice", cause.advice}};
  });
}

Json SummaryJson(const Overview& overview, const BranchList& list) {
  Json json = {{"instructions", overview.instructions},  {"recordings", list.totals.recordings},
               {"trace_bytes", list.totals.trace_bytes}, {"paths", PathsIn(list)},
               {"is_estimate", list.HasSamples()},       {"is_emulated", list.IsEmulated()}};
  json["losses"] = LossesJson(list);
  json["binaries"] = Each(overview.binaries, [](const Overview::Binary& binary) -> Json {
    const ExaminedBinary& examined = *binary.examined;
    const Section& section = examined.section;
    return {{"path", section.label.path},
            {"build_id", section.label.build_id},
            {"recordings", section.recordings},
            {"instructions", examined.instructions},
            {"paths", section.AllPaths()},
            {"code_bytes", binary.code_bytes},
            {"covered_bytes", binary.covered_bytes},
            {"is_estimate", section.HasSamples()},
            {"found", examined.execution || section.label.kind == AddressKind::kRaw},
            {"problem", examined.problem}};
  });
  json["working_set"] = Each(overview.working_set, [](const Overview::WorkingSet& point) -> Json {
    return {{"share", point.share}, {"bytes", point.bytes}};
  });
  return json;
}

}  // namespace etmprof
