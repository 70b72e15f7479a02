#include "report/callers.h"

#include <fmt/format.h>

#include <map>

#include "io/printable.h"
#include "report/distinct_names.h"
#include "report/wording.h"

namespace etmprof {
namespace {

Callers::Function Described(const Overview& overview, std::optional<size_t> index, uint64_t calls) {
  if (!index) return {.name = std::string(Overview::kElsewhere), .calls = calls};
  const Overview::Function& function = overview.functions[*index];
  return {function.name, function.symbol ? std::string(function.symbol->name) : "", function.binary,
          calls};
}

std::vector<Callers::Function> BusiestFirst(
    const Overview& overview, const std::map<std::optional<size_t>, uint64_t>& calls) {
  std::vector<Callers::Function> rows;
  rows.reserve(calls.size());
  for (const auto& [index, count] : calls) rows.push_back(Described(overview, index, count));
  std::ranges::stable_sort(rows, std::greater(), &Callers::Function::calls);
  return rows;
}

std::string TableText(std::string_view title, const std::vector<Callers::Function>& functions,
                      const Callers::Function& subject, const Overview& overview, size_t rows,
                      const Colours& colours) {
  std::string text = fmt::format("\n{}\n", colours.Paint(Colour::kBold, title));
  if (functions.empty()) return text + "  none\n";
  text += colours.Paint(Colour::kDim,
                        fmt::format("{}{:>13}  function",
                                    subject.inclusive ? " share        inclusive " : "", "calls")) +
          "\n";
  const auto names = DistinctNamesOf(FirstOf(functions, rows));
  for (size_t i = 0; i < names.size(); ++i) {
    const auto& [name, symbol, binary, calls, inclusive] = functions[i];
    if (inclusive && subject.inclusive) {
      text += fmt::format("{} {:>16} ",
                          colours.Paint(Colour::kCyan, Percent(*inclusive, *subject.inclusive)),
                          Grouped(*inclusive));
    }
    text += fmt::format("{:>13}  {}", calls ? Grouped(calls) : "-", names[i]);
    if (binary) {
      text += "  " + colours.Paint(Colour::kDim,
                                   Printable(overview.binaries[*binary].examined->FileName()));
    }
    text += "\n";
  }
  if (functions.size() > rows)
    text += colours.Paint(Colour::kDim, AndMore(functions.size() - rows)) + "\n";
  return text;
}

}  // namespace

Callers FlatCallers(const Overview& overview, size_t function) {
  std::map<std::optional<size_t>, uint64_t> callers, callees;
  const uint64_t calls = overview.functions[function].calls;
  uint64_t unexplained = calls;
  for (const CallSite& site : overview.call_sites) {
    if (site.callee == function || site.stub == function) {
      AddTo(callers[site.caller], site.count);
      unexplained -= std::min(unexplained, site.count);
    }
    if (site.caller == function) AddTo(callees[site.callee], site.count);
    if (site.stub == function)
      AddTo(callees[site.callee == function ? std::nullopt : site.callee], site.count);
  }
  if (unexplained) callers[std::nullopt] = unexplained;
  return {Described(overview, function, calls), overview.functions[function].instructions,
          BusiestFirst(overview, callers), BusiestFirst(overview, callees)};
}

Callers CallersInStacks(const StackTotals& stacks, size_t function) {
  const auto described = [&](size_t index, const auto& counts) -> Callers::Function {
    const CallTree::Function& named = stacks.tree.functions[index];
    return {named.name, named.linkage_name, stacks.functions[index].binary, counts.calls,
            counts.inclusive};
  };
  Callers found{described(function, stacks.functions[function]), stacks.functions[function].own};
  for (const StackTotals::Edge& edge : stacks.edges) {
    if (edge.callee == function) found.callers.push_back(described(edge.caller, edge));
    if (edge.caller == function) found.callees.push_back(described(edge.callee, edge));
  }
  std::ranges::stable_sort(found.callers, std::greater(), &Callers::Function::inclusive);
  std::ranges::stable_sort(found.callees, std::greater(), &Callers::Function::inclusive);
  return found;
}

std::string CallersText(std::span<const Callers> all, const Overview& overview, size_t rows,
                        const Colours& colours) {
  std::string text;
  for (const auto& [function, instructions, callers, callees] : all) {
    text += fmt::format("{}{}\n{}, {}", text.empty() ? "" : "\n",
                        colours.Paint(Colour::kBold, Printable(function.name)),
                        Quantity(function.calls, "calls"), Quantity(instructions, "instructions"));
    if (function.inclusive)
      text += fmt::format(" of its own, {} with its callees", Grouped(*function.inclusive));
    if (function.binary)
      text += ", in " + Printable(overview.binaries[*function.binary].examined->section.label.path);
    text += "\n" + TableText("Callers", callers, function, overview, rows, colours) +
            TableText("Callees", callees, function, overview, rows, colours);
  }
  if (!all.empty() && !all[0].function.inclusive) {
    text +=
        "\nInclusive counts need stacks: give the recordings, or lists that `etmprof decode "
        "--stacks` made.\n";
  }
  return text;
}

}  // namespace etmprof
