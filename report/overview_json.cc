#include "report/overview_json.h"

#include <fmt/core.h>

#include "branchlist/graded_losses.h"
#include "report/json.h"

namespace etmprof {
namespace {

constexpr std::string_view kPage =
#include "report/page.inc"
    ;

Json Each(const auto& rows, const auto& to_json) {
  Json array = Json::array();
  for (const auto& row : rows) array.push_back(to_json(row));
  return array;
}

// JavaScript rounds a number as large as a kernel's address, so addresses come as text too.
Json RowsJson(const std::vector<Annotation::Row>& rows, const std::string& place) {
  return Each(rows, [&](const Annotation::Row& row) {
    Json json = {{place, row.place},
                 {"text", row.text},
                 {"count", row.count ? Json(*row.count) : Json()},
                 {"taken", row.taken ? Json(*row.taken) : Json()}};
    if (place == "address") json["address_hex"] = fmt::format("{:x}", row.place);
    return json;
  });
}

Json ToJson(const Overview& overview, const BranchList& list) {
  Json json = {{"instructions", overview.instructions},
               {"recordings", list.ledger.recordings},
               {"trace_bytes", list.ledger.trace_bytes}};
  json["losses"] = Each(GradedLosses(list), [](const auto& row) -> Json {
    const auto& [cause, count, large_share] = row;
    return {{"cause", cause.name},
            {"count", count},
            {"unit", cause.unit},
            {"severity", cause.SeverityName()},
            {"advice", cause.advice}};
  });
  json["binaries"] = Each(overview.binaries, [](const Overview::Binary& binary) -> Json {
    const Section& section = binary.examined->section;
    return {{"path", section.label.path},         {"build_id", section.label.build_id},
            {"recordings", section.recordings},   {"instructions", binary.examined->instructions},
            {"code_bytes", binary.code_bytes},    {"covered_bytes", binary.covered_bytes},
            {"problem", binary.examined->problem}};
  });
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
                {"address_hex", fmt::format("{:x}", call.address.value)},
                {"caller", call.caller},
                {"count", call.count},
                {"targets", Each(call.targets, [](const auto& target) -> Json {
                   return {{"name", target.first}, {"count", target.second}};
                 })}};
      });
  json["working_set"] = Each(overview.working_set, [](const Overview::WorkingSet& point) -> Json {
    return {{"share", point.share}, {"bytes", point.bytes}};
  });
  json["annotations"] = Each(overview.annotations, [](const auto& entry) -> Json {
    const auto& [function, annotation] = entry;
    return {{"function", function},
            {"source_file", annotation.source_file},
            {"source", RowsJson(annotation.source, "line")},
            {"disassembly", RowsJson(annotation.instructions, "address")}};
  });
  return json;
}

}  // namespace

std::string OverviewJson(const Overview& overview, const BranchList& list) {
  return JsonText(ToJson(overview, list));
}

std::string OverviewHtml(const Overview& overview, const BranchList& list) {
  constexpr std::string_view kPlace = "@DATA@";
  const size_t place = kPage.find(kPlace);
  std::string page(kPage.substr(0, place));
  // With no '<' in it, nothing in a name can end the script element.
  for (const char c : JsonText(ToJson(overview, list), -1))
    page += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return page.append(kPage.substr(place + kPlace.size()));
}

}  // namespace etmprof
