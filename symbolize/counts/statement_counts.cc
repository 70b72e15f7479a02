#include "symbolize/counts/statement_counts.h"

#include <algorithm>
#include <map>
#include <utility>

namespace etmprof {
namespace {

using Marker = DebugFunction::Marker;

bool EndsBlock(const Instruction& instruction) {
  return instruction.kind >= Instruction::Kind::kDirect && !instruction.is_call;
}

// Absent if nothing can fall through to the address.
std::optional<uint64_t> FallThroughsTo(ElfAddress address, const DebugFunction& function,
                                       const Execution& execution) {
  if (address == function.entry || address <= function.spans.front().first) return std::nullopt;
  const ElfAddress before{address.value - 4};
  const Instruction instruction = execution.InstructionAt(before);
  if (function.SpanAt(before).end < address ||
      (EndsBlock(instruction) && !instruction.is_conditional))
    return std::nullopt;
  const uint64_t count = execution.CountAt(before);
  return instruction.is_call ? count : count - std::min(count, execution.TakenAt(before));
}

bool IsOfLine(const DebugFunction& function, const DebugFunction::Span& span,
              const Marker& marker) {
  uint32_t scope = span.scope, line = span.line;
  for (; scope > marker.scope; scope = function.scopes[scope].parent)
    line = function.scopes[scope].call_line;
  const bool is_entry = marker.line == function.scopes[marker.scope].declaration_line;
  return scope == marker.scope && (line == marker.line || is_entry);
}

// Where two blocks meet, a marker may end the first or start the second. It starts the second if
// that has code of its line, and no marker of its own for the statement.
bool StartsBlock(std::span<const Marker> from_marker, const DebugFunction& function,
                 const Execution& execution) {
  constexpr uint64_t kLongestSearch = 256;
  const Marker& marker = from_marker[0];
  const uint64_t count = execution.CountAt(marker.address);
  bool has_code = false;
  ElfAddress at = marker.address;
  for (; at - marker.address < kLongestSearch && execution.CountAt(at) == count; at = at + 4) {
    has_code = has_code || IsOfLine(function, function.SpanAt(at), marker);
    if (EndsBlock(execution.InstructionAt(at))) break;
  }
  for (const Marker& later : from_marker.subspan(1)) {
    if (later.address > at) break;
    if (later.scope == marker.scope && later.line == marker.line && later.column == marker.column)
      return false;
  }
  return has_code;
}

uint64_t CountOfMarker(std::span<const Marker> from_marker, const DebugFunction& function,
                       const Execution& execution) {
  const ElfAddress address = from_marker[0].address;
  const uint64_t all = execution.CountAt(address);
  const uint64_t fallen = FallThroughsTo(address, function, execution).value_or(all);
  return fallen >= all || StartsBlock(from_marker, function, execution) ? all : fallen;
}

struct Copies {
  uint64_t all = 0, busiest = 0;

  void Add(uint64_t count) {
    AddTo(all, count);
    busiest = std::max(busiest, count);
  }
};

// All the statements of a macro have its column. Those in one block count once.
struct Statement : Copies {
  std::optional<ElfAddress> last_marker;
};

bool AreInOneBlock(ElfAddress first, ElfAddress second, const Execution& execution) {
  for (ElfAddress at = first; at < second; at = at + 4) {
    if (EndsBlock(execution.InstructionAt(at))) return false;
  }
  return execution.CountAt(first) == execution.CountAt(second);
}

struct SourceLine {
  std::map<std::pair<uint32_t, uint32_t>, Statement> statements;  // By column and discriminator.
  std::optional<Copies> effects;        // The blocks that have a branch, call or store of it.
  size_t last_block = 0;                // Of those.
  std::map<uint32_t, uint64_t> counts;  // By discriminator.

  void Raise(uint32_t discriminator, uint64_t count) {
    counts[discriminator] = std::max(counts[discriminator], count);
  }
};
using SourceLines = std::map<std::pair<uint32_t, uint32_t>, SourceLine>;  // By scope and line.

// A part of a line, such as a call, is taken to have been copied as often as its statement was.
void AddInstructions(const DebugFunction& function, const Execution& execution,
                     SourceLines& lines) {
  size_t block = 1;
  uint64_t count_of_block = 0;
  for (const DebugFunction::Span& span : function.spans) {
    const auto found = lines.find({span.scope, span.line});
    for (ElfAddress at = span.first; at < span.end && !execution.CodeFrom(at).empty();
         at = at + 4) {
      const uint64_t count = Times(execution.CountAt(at), span.multiplicity);
      const Instruction instruction = execution.InstructionAt(at);
      if (std::exchange(count_of_block, count) != count) ++block;
      const size_t own_block = EndsBlock(instruction) ? block++ : block;
      if (found == lines.end()) continue;

      SourceLine& line = found->second;
      const auto after = line.statements.upper_bound({span.column, span.discriminator});
      const Copies& copies = (after == line.statements.begin() ? after : std::prev(after))->second;
      const uint64_t own = std::min(count, copies.busiest);
      line.Raise(span.discriminator,
                 own ? Saturated(__uint128_t{own} * copies.all / copies.busiest) : 0);

      // A plain jump gets whatever line is at hand.
      if (!instruction.is_call && !instruction.is_conditional &&
          !IsA64StoreOffStack(execution.OpcodeAt(at)))
        continue;
      line.Raise(span.discriminator, count);
      if (!line.effects) line.effects.emplace();
      if (std::exchange(line.last_block, own_block) != own_block) line.effects->Add(count);
    }
  }
}

}  // namespace

std::vector<StatementCount> CountStatements(const DebugFunction& function,
                                            const Execution& execution) {
  if (execution.binary().code->machine() != Machine::kAarch64) return {};
  SourceLines lines;
  for (std::span rest = function.markers; !rest.empty(); rest = rest.subspan(1)) {
    const Marker& marker = rest[0];
    Statement& statement =
        lines[{marker.scope, marker.line}].statements[{marker.column, marker.discriminator}];
    const uint64_t count = Times(CountOfMarker(rest, function, execution),
                                 function.SpanAt(marker.address).multiplicity);
    const auto last = std::exchange(statement.last_marker, marker.address);
    if (!last || !AreInOneBlock(*last, marker.address, execution)) statement.Add(count);
  }
  for (const Marker& marker : function.markers) {
    SourceLine& line = lines[{marker.scope, marker.line}];
    line.Raise(marker.discriminator, line.statements[{marker.column, marker.discriminator}].all);
  }
  AddInstructions(function, execution, lines);

  std::vector<StatementCount> counts;
  for (const auto& [place, line] : lines) {
    for (const auto& [discriminator, count] : line.counts) {
      counts.push_back({place.first, place.second, discriminator,
                        line.effects ? std::min(count, line.effects->all) : count});
    }
  }
  return counts;
}

}  // namespace etmprof
