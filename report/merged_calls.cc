#include "report/merged_calls.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "binary/instruction.h"

namespace etmprof {

namespace {

// Instructions are known by their indexes.
class ControlFlow {
 public:
  ControlFlow(const Execution& execution, std::span<const Annotation::Line> rows)
      : rows_(rows), nodes_(rows.size()) {
    using enum Instruction::Kind;
    for (size_t i = 0; i < rows.size(); ++i) {
      const ElfAddress at{rows[i].place};
      const Instruction instruction = execution.InstructionAt(at);
      const uint64_t count = *rows[i].count;
      const bool jumps = instruction.kind >= kDirect && !instruction.is_call;
      Node& node = nodes_[i];
      if (jumps && rows[i].target) Link(i, IndexOf(*rows[i].target), count > rows[i].not_taken);
      if (jumps && !rows[i].target) {  // Only the trace says where a `switch` leads.
        for (const Execution::Jump& jump : execution.JumpsFrom(at, at + 1)) {
          if (jump.to) Link(i, IndexOf(*jump.to), true);
        }
      }
      const bool is_tail_call =
          jumps && node.ways_out.empty() && !IsA64Return(execution.OpcodeAt(at));
      if (!jumps || instruction.is_conditional) Link(i, i + 1, count > rows[i].taken);
      node.is_call = instruction.is_call || is_tail_call;
      node.keeps_order = rows[i].line && (node.is_call || instruction.is_conditional ||
                                          IsA64StoreOffStack(execution.OpcodeAt(at)));
    }
  }

  bool IsCall(size_t index) const { return nodes_[index].is_call; }

  // On each way to the instruction, the last that a compiler could not have moved past a call.
  std::vector<size_t> EffectsBefore(size_t index, bool only_ways_that_ran) const {
    constexpr size_t kLongestSearch = 256;
    std::vector<size_t> effects, pending = {index};
    for (std::set<size_t> seen; !pending.empty() && seen.size() < kLongestSearch;) {
      const Node& node = nodes_[pending.back()];
      pending.pop_back();
      for (const auto& [before, ran] : node.ways_in) {
        if ((ran || !only_ways_that_ran) && seen.insert(before).second)
          (nodes_[before].keeps_order ? effects : pending).push_back(before);
      }
    }
    return effects;
  }

  // What these lead to without going above `line`, as the body of a loop that starts there is.
  std::set<size_t> ReachedBelow(uint32_t line, std::vector<size_t> pending) const {
    std::set<size_t> reached;
    while (!pending.empty()) {
      const Node& node = nodes_[pending.back()];
      pending.pop_back();
      for (const size_t next : node.ways_out) {
        const bool is_above = nodes_[next].keeps_order && rows_[next].line < line;
        if (!is_above && reached.insert(next).second) pending.push_back(next);
      }
    }
    return reached;
  }

 private:
  struct Node {
    std::vector<std::pair<size_t, bool>> ways_in;  // With whether it ran.
    std::vector<size_t> ways_out;
    bool is_call = false, keeps_order = false;
  };

  // Past the end, for an address outside the function.
  size_t IndexOf(ElfAddress address) const { return (address.value - rows_[0].place) / 4; }

  void Link(size_t from, size_t to, bool ran) {
    if (to >= nodes_.size()) return;
    nodes_[from].ways_out.push_back(to);
    nodes_[to].ways_in.emplace_back(from, ran && rows_[to].count > 0);
  }

  const std::span<const Annotation::Line> rows_;
  std::vector<Node> nodes_;
};

// `calls` are the copies of one.
void AddMergedCalls(const ControlFlow& flow, std::span<const Annotation::Line> rows,
                    const std::vector<size_t>& calls, std::vector<size_t>& merged) {
  const uint32_t line = rows[calls[0]].line;
  const auto comes_from_above = [&](size_t call) {
    return std::ranges::any_of(flow.EffectsBefore(call, /*only_ways_that_ran=*/false),
                               [&](size_t effect) { return rows[effect].line <= line; });
  };
  if (std::ranges::none_of(calls, comes_from_above)) return;
  std::optional<std::set<size_t>> loop;
  for (const size_t call : calls) {
    for (const size_t effect : flow.EffectsBefore(call, /*only_ways_that_ran=*/true)) {
      if (rows[effect].line <= line) continue;
      if (!loop) loop = flow.ReachedBelow(line, calls);
      if (!loop->contains(effect)) merged.push_back(call);
    }
  }
}

// What sets up the call, which is the last row, was merged with it.
void ClearLineUpTo(std::span<Annotation::Line> rows) {
  const uint32_t line = rows.back().line;
  for (size_t i = rows.size(); i > 0 && rows[i - 1].count == rows.back().count; --i) {
    if (rows[i - 1].line && rows[i - 1].line != line) break;
    rows[i - 1].line = 0;
  }
}

}  // namespace

void ClearLinesOfMergedCalls(const Execution& execution, std::span<Annotation::Line> rows) {
  if (execution.binary().code->machine() != Machine::kAarch64) return;
  const ControlFlow flow(execution, rows);
  // By line and callee, since a line's other calls, as for its arguments, are not copies.
  std::map<std::pair<uint32_t, std::optional<ElfAddress>>, std::vector<size_t>> copies;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (flow.IsCall(i) && rows[i].line) copies[{rows[i].line, rows[i].target}].push_back(i);
  }
  std::vector<size_t> merged;
  for (const auto& [place, calls] : copies) AddMergedCalls(flow, rows, calls, merged);
  for (const size_t call : merged) ClearLineUpTo(rows.first(call + 1));
}

}  // namespace etmprof
