#include "report/overview_json.h"

#include "report/summary_json.h"

namespace etmprof {
namespace {

Json RowsJson(const std::vector<Annotation::Line>& rows, const std::string& place) {
  return Each(rows, [&](const Annotation::Line& row) {
    Json json = {{place, row.place},
                 {"text", row.TextWithCallee()},
                 {"count", OrNull(row.count)},
                 {"taken", OrNull(row.TakenShare())}};
    if (place == "address") json["address_hex"] = Hex(row.place);
    return json;
  });
}

Json NeighbourJson(const Callers::Function& function) {
  return {{"name", function.name},
          {"symbol", function.symbol.empty() ? Json() : Json(function.symbol)},
          {"binary", OrNull(function.binary)},
          {"calls", function.calls},
          {"inclusive", OrNull(function.inclusive)}};
}

}  // namespace

std::string OverviewJson(const Overview& overview, const BranchList& list,
                         std::span<const Callers> callers, const Extras& extras) {
  Json json = SummaryJson(overview, list);
  json["functions"] = Each(overview.functions, [](const Overview::Function& f) -> Json {
    return {{"name", f.name},
            {"symbol", f.symbol ? Json(f.symbol->name) : Json()},
            {"binary", f.binary},
            {"instructions", f.instructions},
            {"calls", f.calls},
            {"code_bytes", f.symbol ? f.symbol->size : 0},
            {"covered_bytes", f.covered_bytes}};
  });
  json["indirect_calls"] =
      Each(overview.indirect_calls, [](const Overview::IndirectCall& call) -> Json {
        return {{"binary", call.binary},
                {"address", call.address.value},
                {"address_hex", Hex(call.address.value)},
                {"caller", call.caller},
                {"count", call.count},
                {"targets", Each(call.targets, [](const auto& target) -> Json {
                   return {{"name", target.name}, {"count", target.count}};
                 })}};
      });
  json["annotations"] = Each(overview.annotations, [](const auto& entry) -> Json {
    const auto& [function, annotation] = entry;
    return {{"function", function},
            {"inlined", annotation.inlined.empty() ? Json() : Json(annotation.inlined)},
            {"source_file", annotation.source_file},
            {"source", RowsJson(annotation.source, "line")},
            {"disassembly", RowsJson(annotation.instructions, "address")}};
  });
  json["callers"] = Each(callers, [](const Callers& named) {
    Json entry = NeighbourJson(named.function);
    entry["instructions"] = named.instructions;
    entry["callers"] = Each(named.callers, NeighbourJson);
    entry["callees"] = Each(named.callees, NeighbourJson);
    return entry;
  });
  extras.AddTo(json, false);
  return JsonText(json);
}

}  // namespace etmprof
