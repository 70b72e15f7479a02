#include "report/latency_output.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/printable.h"
#include "report/wording.h"

namespace etmprof {

namespace {

using Node = CallComparison::Node;
using enum CallComparison::Side;

struct Cause {
  const Node* node;
  size_t depth;
  int64_t own_excess;  // What none of its callees accounts for.
};

// The callees that have a twentieth of the slowest call's excess or more, as a tree, largest first.
std::vector<Cause> CausesOf(const Latency& latency) {
  const std::vector<Node>& nodes = latency.callees.nodes();
  const auto excess_of = [&](size_t index) { return nodes[index].Excess(latency.unit); };
  // Each of two costs may be out by the resolution.
  const int64_t noise = latency.unit == kInstructions ? 0 : 2 * latency.resolution[latency.unit];
  if (nodes.empty() || excess_of(0) <= noise) return {};
  std::vector<std::vector<size_t>> children(nodes.size());
  for (size_t i = 1; i < nodes.size(); ++i) children[nodes[i].parent].push_back(i);
  std::vector<Cause> causes;
  for (std::vector<std::pair<size_t, size_t>> open = {{0, 0}}; !open.empty();) {
    const auto [index, depth] = open.back();
    open.pop_back();
    causes.push_back({&nodes[index], depth, excess_of(index)});
    std::ranges::stable_sort(children[index], {}, excess_of);
    for (const size_t child : children[index]) {
      causes.back().own_excess -= excess_of(child);
      if (excess_of(child) > std::max(noise, excess_of(0) / 20))
        open.emplace_back(child, depth + 1);
    }
  }
  return causes;
}

// With no digit that is finer than the resolution.
std::string Coarse(uint64_t cost, uint64_t resolution) {
  if (cost < resolution && resolution > 1) return "<" + Grouped(resolution);
  uint64_t step = 1;
  while (step * 10 <= resolution) step *= 10;
  return Grouped((cost + step / 2) / step * step);
}

std::string ThreadText(uint64_t thread) {
  return thread > UINT32_MAX ? "-" : std::to_string(thread);
}

class LatencyWriter {
 public:
  LatencyWriter(const Latency& latency, const TracedCalls& calls, const Colours& colours,
                std::string& text)
      : latency_(latency), functions_(calls.functions()), colours_(colours), text_(text) {
    std::ranges::copy_if(kUnits, std::back_inserter(units_),
                         [&](Unit unit) { return latency.costs[unit].calls(); });
  }

  void Run(size_t rows, bool is_one_of_several) {
    const CalledFunction& function = functions_[latency_.function];
    text_ += fmt::format(
        "{}  {}\n{}. A cost includes the callees.\n",
        colours_.Paint(Colour::kBold, ShortName(function.name)),
        colours_.Paint(
            Colour::kDim,
            Printable(function.binary.path +
                      (is_one_of_several ? "  @" + functions_.PlaceOf(latency_.function) : ""))),
        Quantity(latency_.calls(), "completed calls"));
    Remarks();
    if (!latency_.calls()) return;
    Spread();
    Slowest(rows);
    Causes();
  }

 private:
  void Heading(const std::string& title, const std::string& columns) {
    text_ +=
        fmt::format("\n{}{}\n", title.empty() ? "" : colours_.Paint(Colour::kBold, title) + "\n",
                    colours_.Paint(Colour::kDim, columns));
  }
  std::string Shown(uint64_t cost, Unit unit) const {
    return Coarse(cost, latency_.resolution[unit]);
  }

  void Remarks() {
    const auto remark = [&](uint64_t calls, std::string_view what) {
      if (calls) text_ += fmt::format("{} {}.\n", Grouped(calls), what);
    };
    remark(latency_.cut_calls,
           "parts of calls began or ended outside the trace, or at a gap: not counted");
    remark(latency_.tail_calls,
           "ended in a tail call. As in stacks, that callee counts for the caller");
    remark(latency_.calls_with_unseen_code,
           "ran code that is not traced or not under --symdir, whose instructions are left out");
    for (const Unit unit : units_)
      remark(latency_.calls() - latency_.costs[unit].calls(),
             fmt::format("have no known {}", kUnitNames[unit]));
  }

  void Spread() {
    Heading("", fmt::format("{:12}{:>14}{:>14}{:>14}{:>14}{:>12}", "", "least", "median", "99%",
                            "greatest", "resolution"));
    for (const Unit unit : units_) {
      const Distribution& costs = latency_.costs[unit];
      text_ += fmt::format("{:12}{:>14}{:>14}{:>14}{:>14}{:>12}\n", kUnitNames[unit],
                           Shown(costs.least(), unit), Shown(costs.Percentile(50).cost, unit),
                           Shown(costs.Percentile(99).cost, unit), Shown(costs.greatest(), unit),
                           unit == kInstructions ? "exact" : Grouped(latency_.resolution[unit]));
    }
  }

  void Slowest(size_t rows) {
    const Unit best = latency_.unit;
    const bool is_interrupted = std::ranges::any_of(
        latency_.slowest, [&](const Latency::Call& call) { return call.interrupted[best]; });
    std::string columns = fmt::format("{:>10}{:>9}", "call", "thread");
    for (const Unit unit : units_) columns += fmt::format("{:>14}", kUnitNames[unit]);
    Heading(fmt::format("Slowest calls, by {}", kUnitNames[best]),
            columns + (is_interrupted ? "  of which interrupted" : ""));
    for (const Latency::Call& call : FirstOf(latency_.slowest, rows)) {
      text_ += fmt::format("{:>10}{:>9}", call.number, ThreadText(call.thread));
      for (const Unit unit : units_)
        text_ += fmt::format("{:>14}", call.cost[unit] ? Shown(*call.cost[unit], unit) : "?");
      text_ += (call.interrupted[best] ? fmt::format("{:>22}", Shown(call.interrupted[best], best))
                                       : "") +
               "\n";
    }
  }

  void Causes() {
    constexpr size_t kMostCauses = 30;
    const std::vector<Cause> causes = CausesOf(latency_);
    const Unit unit = latency_.unit;
    if (causes.empty()) return;
    const int64_t excess = causes[0].node->Excess(unit);
    Heading(fmt::format("Why call {} took {} more {} than a median call",
                        latency_.slowest[0].number, Shown(excess, unit), kUnitNames[unit]),
            fmt::format("excess    own{:>14}{:>14}{:>18}  function", "this call", "median",
                        "calls in each"));
    for (const auto& [node, depth, own_excess] : FirstOf(causes, kMostCauses)) {
      const auto& [slow, median] = node->sides;
      text_ += fmt::format("{} {}{:>14}{:>14}{:>18}  {:{}}{}\n",
                           colours_.Paint(Colour::kCyan, Percent(node->Excess(unit), excess)),
                           Percent(std::max<int64_t>(own_excess, 0), excess),
                           Shown(slow.cost[unit], unit),
                           median.calls ? Shown(median.cost[unit], unit) : "-",
                           Grouped(slow.calls) + " / " + Grouped(median.calls), "", depth,
                           ShortName(functions_[node->function].Label()));
    }
    if (causes.size() > kMostCauses)
      text_ += fmt::format("  and {} more: see --json\n", causes.size() - kMostCauses);
  }

  const Latency& latency_;
  const CalledFunctions& functions_;
  const Colours& colours_;
  std::string& text_;
  std::vector<Unit> units_;
};

Json CallJson(const Latency::Call& call) {
  Json json = {{"number", call.number},
               {"thread", call.thread > UINT32_MAX ? Json() : Json(call.thread)}};
  Json interrupted = Json::object();
  for (const Unit unit : kUnits) {
    if (!call.cost[unit]) continue;
    json[std::string(kUnitNames[unit])] = *call.cost[unit];
    interrupted[std::string(kUnitNames[unit])] = call.interrupted[unit];
  }
  json["interrupted"] = interrupted;
  return json;
}

Json OneLatencyJson(const Latency& latency, const CalledFunctions& functions) {
  Json json = {{"name", functions[latency.function].name},
               {"binary_path", functions[latency.function].binary.path},
               {"place", functions.PlaceOf(latency.function)},
               {"calls", latency.calls()},
               {"cut_calls", latency.cut_calls},
               {"tail_calls", latency.tail_calls},
               {"calls_with_unseen_code", latency.calls_with_unseen_code},
               {"instructions", Json()}};
  for (const Unit unit : kUnits) {
    const Distribution& costs = latency.costs[unit];
    if (!costs.calls()) continue;
    json[std::string(kUnitNames[unit])] = {{"min", costs.least()},
                                           {"median", costs.Percentile(50).cost},
                                           {"p99", costs.Percentile(99).cost},
                                           {"max", costs.greatest()},
                                           {"resolution", latency.resolution[unit]},
                                           {"calls", costs.calls()}};
  }
  json["unit"] = kUnitNames[latency.unit];
  json["slowest"] = Each(latency.slowest, CallJson);
  json["excess"] = Each(CausesOf(latency), [&](const Cause& cause) -> Json {
    const auto& [slow, median] = cause.node->sides;
    return {{"name", functions[cause.node->function].Label()},
            {"depth", cause.depth},
            {"slowest", slow.cost[latency.unit]},
            {"median", median.cost[latency.unit]},
            {"own_excess", cause.own_excess},
            {"calls_in_slowest", slow.calls},
            {"calls_in_median", median.calls}};
  });
  return json;
}

void AddForPage(const Latency& latency, const CalledFunctions& functions, Json& json) {
  json["buckets"] =
      Each(latency.costs[latency.unit].Buckets(),
           [](const Distribution::Bucket& bucket) -> Json { return {bucket.cost, bucket.calls}; });
  std::map<FunctionId, size_t> names;
  Json& labels = json["labels"] = Json::array();
  Json tree = Each(latency.callees.nodes(), [&](const Node& node) -> Json {
    const auto [name, is_new] = names.try_emplace(node.function, names.size());
    if (is_new) labels.push_back(functions[node.function].Label());
    return {node.parent, name->second, node.sides[kSlowest].cost[latency.unit],
            node.sides[kSlowest].calls};
  });
  json["tree"] = std::move(tree);
}

}  // namespace

std::string LatencyText(std::span<const Latency> latencies, const TracedCalls& calls, size_t rows,
                        const Colours& colours) {
  std::string text;
  const size_t named = std::ranges::count_if(latencies, &Latency::is_named);
  for (const Latency& latency : latencies.first(std::min(named, rows))) {
    LatencyWriter(latency, calls, colours, text).Run(rows, named > 1);
    text += "\n";
  }
  if (named > rows) text += AndMore(named - rows) + "\n";
  const std::string missing = calls.MissingUnits();
  return text + (missing.empty() ? "" : missing + "\n");
}

Json LatencyJson(std::span<const Latency> latencies, const TracedCalls& calls, bool is_for_page) {
  Json all = Json::array();
  for (const Latency& latency : latencies) {
    if (!is_for_page && !latency.is_named) continue;
    all.push_back(OneLatencyJson(latency, calls.functions()));
    if (is_for_page) AddForPage(latency, calls.functions(), all.back());
  }
  return all;
}

}  // namespace etmprof
