#include "symbolize/lines/line_counts.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

#include "symbolize/counts/statement_counts.h"
#include "symbolize/dwarf/discriminators.h"
#include "symbolize/lines/function_blocks.h"

namespace etmprof {

namespace {

using Placed = FunctionBlocks::Placed;

struct Position {
  uint32_t scope, file, line;

  auto operator<=>(const Position&) const = default;
};

// A statement's instructions in one block.
struct Piece {
  uint32_t block;
  uint32_t first, last;  // In the function's code.
  uint32_t copies = 1;   // That the compiler says it stands for.
  uint32_t like_calls = 0;
  uint64_t callee = 0;
  bool has_effect = false;
};

struct Statement {
  std::vector<Piece> pieces;  // In order.

  const Piece* In(uint32_t block) const {
    const auto found = std::ranges::lower_bound(pieces, block, {}, &Piece::block);
    return found != pieces.end() && found->block == block ? &*found : nullptr;
  }
  bool HasEffect() const { return std::ranges::any_of(pieces, &Piece::has_effect); }
};

// By column, and by the scope that is inlined there, if any.
using Statements = std::map<std::pair<uint32_t, uint32_t>, Statement>;
// For each block: how much of its count is for the merged code of another line.
using MergedCounts = std::map<uint32_t, uint64_t>;

class Counter {
 public:
  Counter(const DebugFunction& function, const Execution& execution, bool is_flow_sensitive)
      : function_(function), graph_(function, execution) {
    const bool is_packed = function.compiler.is_llvm() && !is_flow_sensitive;
    for (uint32_t i = 0; i < graph_.code.size(); ++i) {
      const DebugFunction::Span& span = *graph_.code[i].span;
      if (span.line)
        Add(i, lines_[{span.scope, span.file, span.line}][{span.column, 0}],
            span.multiplicity * (is_packed ? DuplicationFactorIn(span.discriminator) : 1));
      for (uint32_t at = span.scope; at; at = function.scopes[at].parent) {
        const DebugFunction::Scope& scope = function.scopes[at];
        Add(i, lines_[{scope.parent, scope.call_file, scope.call_line}][{scope.call_column, at}],
            0);
      }
    }
  }

  void Fill(LineCounts& counts) {
    counts.entries.resize(function_.scopes.size());
    if (const Placed* entry = function_.entry ? graph_.At(*function_.entry) : nullptr)
      counts.entries[0] = graph_.blocks[entry->block].Entries();
    for (auto& [position, statements] : lines_) {
      absl::flat_hash_set<uint32_t> sure_blocks;
      for (const auto& entry : statements) {
        for (const Piece& piece : entry.second.pieces) {
          if (piece.has_effect) sure_blocks.insert(piece.block);
        }
      }
      const bool has_effect = !sure_blocks.empty();
      const MergedCounts merged = MergedInto(position, statements);
      uint64_t count = 0;
      for (auto& [key, statement] : statements) {
        if (has_effect) DropHoisted(statement, sure_blocks);
        const uint64_t own =
            CountOf(statement, merged, key.second, has_effect && !statement.HasEffect());
        if (key.second) counts.entries[key.second] = own;
        count = std::max(count, own);
      }
      if (position.line)
        counts.lines.push_back({position.scope, position.file, position.line, count});
    }
  }

  const FunctionBlocks& graph() const { return graph_; }

 private:
  // `copies` is 0 for the code of an inlined call.
  void Add(uint32_t index, Statement& statement, uint32_t copies) {
    const Placed& placed = graph_.code[index];
    if (statement.pieces.empty() || statement.pieces.back().block != placed.block)
      statement.pieces.push_back({placed.block, index});
    Piece& piece = statement.pieces.back();
    piece.last = index;
    piece.copies = std::max(piece.copies, copies);
    // A tail call is a plain branch that leaves the function.
    const Instruction& instruction = placed.instruction;
    const bool is_direct = instruction.kind == Instruction::Kind::kDirect;
    piece.has_effect |=
        placed.has_effect || (is_direct && !graph_.At({instruction.target & ~1ULL}));
    if (!copies || !instruction.is_call || !is_direct) return;
    if (!piece.like_calls) piece.callee = instruction.target;
    piece.like_calls += piece.callee == instruction.target;
  }

  // A piece may have been hoisted if it lies before a condition, with no effect of its line beside
  // it.
  void DropHoisted(Statement& statement, const absl::flat_hash_set<uint32_t>& sure_blocks) const {
    Statement kept;
    for (const Piece& piece : statement.pieces) {
      const bool is_sure = sure_blocks.contains(piece.block);
      const bool goes_on = std::ranges::any_of(
          graph_.blocks[piece.block].arrivals,
          [&](const FunctionBlocks::Edge& edge) { return edge.count && kept.In(edge.from); });
      if (is_sure || goes_on || !graph_.LastOf(piece.block).instruction.is_conditional)
        kept.pieces.push_back(piece);
    }
    statement = std::move(kept);
  }

  // A minor statement has no effect where others of its line do. Its pieces are not added up.
  uint64_t CountOf(const Statement& statement, const MergedCounts& merged, bool is_inlined,
                   bool is_minor) const {
    uint64_t arrivals = 0, busiest = 0;
    for (const Piece& piece : statement.pieces) {
      const FunctionBlocks::Block& block = graph_.blocks[piece.block];
      const auto foreign = merged.find(piece.block);
      const uint64_t count =
          block.count - (foreign == merged.end() ? 0 : std::min(block.count, foreign->second));
      uint64_t fresh = count;
      for (const auto& [from, taken] : block.arrivals) {
        // Another line's loop runs it anew.
        const Piece* before = statement.In(from);
        if (before && (from < piece.block || before->last + 1 == graph_.blocks[from].end))
          fresh -= std::min(fresh, taken);
      }
      const uint64_t copies =
          uint64_t{piece.copies} * (piece.copies > 1 ? 1 : std::max(1U, piece.like_calls));
      AddTo(arrivals, Times(fresh, copies));
      busiest = std::max(busiest, is_inlined ? std::min<uint64_t>(count, 1) : Times(count, copies));
    }
    return is_minor && !is_inlined ? busiest : std::max(arrivals, busiest);
  }

  // 0 if it has none in that scope and file.
  uint32_t LineOf(const Placed& placed, const Position& position) const {
    Position at{placed.span->scope, placed.span->file, placed.span->line};
    while (at.scope > position.scope) {
      const DebugFunction::Scope& scope = function_.scopes[at.scope];
      at = {scope.parent, scope.call_file, scope.call_line};
    }
    return at.scope == position.scope && at.file == position.file ? at.line : 0;
  }

  enum class From { kNothing, kEarlier, kSame, kLater };
  From Origin(uint32_t first, uint32_t end, const Position& position) const {
    From from = From::kNothing;
    constexpr uint32_t kLongestSearch = 64;
    for (uint32_t i = end - std::min(end - first, kLongestSearch); i < end; ++i) {
      const uint32_t line = LineOf(graph_.code[i], position);
      if (line == position.line) return From::kSame;
      if (line && from != From::kEarlier)
        from = line < position.line ? From::kEarlier : From::kLater;
    }
    return from;
  }

  // What came from later lines without having been through this one, where that could have been.
  MergedCounts MergedInto(const Position& position, const Statements& statements) const {
    if (!function_.compiler.is_llvm()) return {};
    std::map<uint32_t, uint32_t> starts;  // Of the line, in each block.
    for (const auto& entry : statements) {
      for (const Piece& piece : entry.second.pieces) {
        uint32_t& start = starts.try_emplace(piece.block, piece.first).first->second;
        start = std::min(start, piece.first);
      }
    }
    absl::flat_hash_set<uint32_t> reached_in_turn;
    std::vector<std::pair<uint32_t, FunctionBlocks::Edge>> suspects;
    for (const auto& [number, start] : starts) {
      const FunctionBlocks::Block& block = graph_.blocks[number];
      const From own = Origin(block.first, start, position);
      if (own == From::kEarlier || (own == From::kNothing && block.arrivals.empty()))
        reached_in_turn.insert(number);
      if (own == From::kLater) suspects.push_back({number, {number, block.count}});
      for (size_t i = 0; own == From::kNothing && i < block.arrivals.size(); ++i) {
        const FunctionBlocks::Block& before = graph_.blocks[block.arrivals[i].from];
        const From from = Origin(before.first, before.end, position);
        if (from == From::kEarlier) reached_in_turn.insert(number);
        if (from == From::kLater) suspects.emplace_back(number, block.arrivals[i]);
      }
    }
    MergedCounts merged;
    for (const auto& [block, edge] : suspects) {
      if (edge.count && !reached_in_turn.empty() && WasReachedWithout(edge.from, reached_in_turn))
        AddTo(merged[block], edge.count);
    }
    return merged;
  }

  // Whether the ways that were taken lead from the function's entry to that block, past those
  // others.
  bool WasReachedWithout(uint32_t block, absl::flat_hash_set<uint32_t> avoided) const {
    for (std::vector<uint32_t> open = {block}; !open.empty();) {
      const uint32_t next = open.back();
      open.pop_back();
      if (!avoided.insert(next).second) continue;
      if (graph_.code[graph_.blocks[next].first].address == function_.entry) return true;
      for (const auto& [from, count] : graph_.blocks[next].arrivals) {
        if (count) open.push_back(from);
      }
    }
    return false;
  }

  const DebugFunction& function_;
  const FunctionBlocks graph_;
  std::map<Position, Statements> lines_;
};

// GCC marks where each statement began, which says more than its instructions can.
void UseMarkers(const DebugFunction& function, const Execution& execution,
                std::vector<LineCounts::Line>& lines) {
  struct Marked {
    uint64_t busiest = 0, all = 0;
  };
  std::map<std::pair<uint32_t, uint32_t>, Marked> marked;
  for (const StatementCount& statement : CountStatements(function, execution)) {
    Marked& line = marked[{statement.scope, statement.line}];
    line.busiest = std::max(line.busiest, statement.count);
    AddTo(line.all, statement.count);
  }
  // Discriminators may stand for a line's parts or for its copies.
  for (LineCounts::Line& line : lines) {
    if (const auto found = marked.find({line.scope, line.line}); found != marked.end())
      line.count = std::clamp(line.count, found->second.busiest, found->second.all);
  }
}

}  // namespace

LineTable::LineTable(const Execution& execution)
    : execution_(execution),
      is_flow_sensitive_(HasFlowSensitiveDiscriminators(execution.binary())) {}

LineCounts LineTable::Of(const DebugFunction& function) const {
  Counter counter(function, execution_, is_flow_sensitive_);
  LineCounts counts;
  counter.Fill(counts);
  if (!function.markers.empty()) UseMarkers(function, execution_, counts.lines);
  for (const Placed& placed : counter.graph().code) {
    if (!placed.instruction.is_conditional || !placed.span->line) continue;
    const uint64_t count = counter.graph().blocks[placed.block].count;
    const uint64_t taken = std::min(count, execution_.TakenAt(placed.address));
    counts.branches.push_back({placed.span->file, placed.span->line, taken, count - taken});
  }
  return counts;
}

}  // namespace etmprof
