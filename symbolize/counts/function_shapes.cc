#include "symbolize/counts/function_shapes.h"

#include <llvm/Support/MD5.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "io/printable.h"
#include "symbolize/code/execution.h"
#include "symbolize/counts/probes.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {
namespace {

using Anchor = FunctionShape::Anchor;
using enum Anchor::Kind;

struct UniqueName {
  std::string_view stem, path_hash;

  explicit UniqueName(std::string_view name)
      : stem(WithoutUniqueSuffix(name)), path_hash(name.substr(stem.size())) {}
};

// Line 0, and a line of a macro above the function, wrap to the top of the range.
void AddLine(FunctionShape& shape, uint32_t line_offset, Anchor::Kind kind, uint64_t value) {
  if (constexpr uint32_t kLongestFunction = 0x8000; line_offset >= kLongestFunction) return;
  shape.anchors.insert({{line_offset, kCode, 0}, {line_offset, kind, value}});
}

void AddCall(FunctionShape& shape, uint32_t line_offset, std::string_view callee) {
  AddLine(shape, line_offset, kCall, llvm::MD5Hash(UniqueName(callee).stem));
}

std::string_view DirectCalleeAt(ElfAddress address, const Execution& code) {
  const Instruction instruction = code.InstructionAt(address);
  if (instruction.kind != Instruction::Kind::kDirect || !instruction.is_call) return "";
  const ElfAddress target{instruction.target & ~1ULL};
  const auto symbols = code.symbols().At(target);
  return symbols.empty() ? code.stubs().ImportAt(target) : symbols[0].SourceName();
}

void AddShapes(const DebugFunction& function, const Execution& code, FunctionShapes& shapes) {
  std::vector<FunctionShape*> of_scope;
  for (const DebugFunction::Scope& scope : function.scopes) {
    of_scope.push_back(&shapes[Printable(scope.name)]);
    if (of_scope.size() == 1) continue;
    const uint32_t offset = scope.call_line - function.scopes[scope.parent].declaration_line;
    AddLine(*of_scope[scope.parent], offset, kColumn, scope.call_column);
    AddCall(*of_scope[scope.parent], offset, scope.name);
  }
  for (const DebugFunction::Span& span : function.spans) {
    const uint32_t offset = span.line - function.scopes[span.scope].declaration_line;
    AddLine(*of_scope[span.scope], offset, kColumn, span.column);
    for (ElfAddress at = span.first; at < span.end && !code.CodeFrom(at).empty();
         at = at + code.InstructionSize(at)) {
      if (const std::string_view callee = DirectCalleeAt(at, code); !callee.empty())
        AddCall(*of_scope[span.scope], offset, callee);
    }
  }
}

void AddShapes(const std::string& name, const FunctionProfile& function, FunctionShapes& shapes) {
  FunctionShape& shape = shapes[name];
  shape.checksum = std::max(shape.checksum, function.checksum);
  for (const auto& [at, line] : function.lines) {
    AddLine(shape, at.line_offset, kCode, 0);
    for (const auto& target : line.call_targets) AddCall(shape, at.line_offset, target.first);
  }
  for (const auto& [site, callee] : function.inlined) {
    AddCall(shape, site.first.line_offset, site.second);
    AddShapes(site.second, callee, shapes);
  }
}

// An edit that adds or removes lines moves all after it as far as it moves the last. So from the
// end, what has moved that far speaks for an edit, and what has stayed against. One call is enough,
// since few lines have the same callee by chance.
bool HasMovedLines(const std::set<Anchor>& before, const std::set<Anchor>& after) {
  constexpr int kEnoughEvidence = 2;
  const int64_t shift = after.rbegin()->line_offset - before.rbegin()->line_offset;
  int evidence = 0;
  for (auto anchor = before.rbegin(); shift && anchor != before.rend(); ++anchor) {
    const Anchor moved{anchor->line_offset + shift, anchor->kind, anchor->value};
    const bool has_stayed = after.contains(*anchor), has_moved = after.contains(moved);
    const int weight = anchor->kind == kCall ? kEnoughEvidence : 1;
    if (has_stayed && !has_moved) evidence -= weight;
    // Last lines that were optimised away look as if they had moved up onto others.
    if (has_moved && !has_stayed && (shift > 0 || !before.contains(moved))) evidence += weight;
    if (evidence >= kEnoughEvidence) return true;
  }
  return false;
}

bool IsRewritten(const std::set<Anchor>& before, const std::set<Anchor>& after) {
  constexpr ptrdiff_t kFewAnchors = 8;
  const auto count = [](const std::set<Anchor>& anchors, Anchor::Kind kind) {
    return std::ranges::count(anchors, kind, &Anchor::kind);
  };
  const Anchor::Kind kind = count(before, kColumn) && count(after, kColumn) ? kColumn : kCode;
  const ptrdiff_t fewest = std::min(count(before, kind), count(after, kind));
  const ptrdiff_t shared = std::ranges::count_if(
      before, [&](const Anchor& anchor) { return anchor.kind == kind && after.contains(anchor); });
  return fewest >= kFewAnchors && 2 * shared < fewest;
}

}  // namespace

bool FunctionShape::IsSameAs(const FunctionShape& other) const {
  if (checksum || other.checksum) return checksum == other.checksum;
  return anchors.empty() || other.anchors.empty() ||
         (!HasMovedLines(anchors, other.anchors) && !IsRewritten(anchors, other.anchors));
}

FunctionShapes ShapesOfProbes(const Binary& binary) {
  FunctionShapes shapes;
  const Symbols symbols(binary.fullest());
  for (const FunctionSymbol& symbol : symbols.functions()) shapes[Printable(symbol.SourceName())];
  for (const auto& [name, checksum] : ProbeChecksums(binary.fullest()))
    shapes[Printable(name)].checksum = checksum;
  return shapes;
}

FunctionShapes ShapesOfLines(const Binary& binary, const DebugFiles& files) {
  const Execution code(Section(), binary);
  const auto& symbols = code.symbols().functions();
  FunctionShapes shapes;
  DebugInfo debug_info(files, code.symbols());
  for (const auto& unit : debug_info.Units()) {
    for (const auto& [first, end] : unit) {
      for (auto symbol = std::ranges::lower_bound(symbols, first, {}, &FunctionSymbol::address);
           symbol != symbols.end() && symbol->address < end; ++symbol) {
        shapes[Printable(symbol->SourceName())];  // It may be an alias.
        if (const DebugFunction* function = debug_info.FunctionAt(symbol->address))
          AddShapes(*function, code, shapes);
      }
    }
    debug_info.Forget();
  }
  // A body may be in the record of its source function.
  for (const auto& [name, shape] : shapes) {
    if (const std::string_view record = RecordInLlvm(name); record != name)
      shapes[std::string(record)].anchors.insert(shape.anchors.begin(), shape.anchors.end());
  }
  return shapes;
}

FunctionShapes ShapesIn(const SourceProfile& profile) {
  FunctionShapes shapes;
  for (const auto& [name, function] : profile.functions) AddShapes(name, function, shapes);
  return shapes;
}

// Several files may have a function of one name. Then the file that shares the most unchanged
// functions with its own is taken, and none if two share as many.
std::map<std::string, std::string> MatchUniqueNames(const FunctionShapes& from,
                                                    const FunctionShapes& to) {
  std::multimap<std::string_view, const FunctionShapes::value_type*> unmatched;
  for (const auto& function : to) {
    if (!from.contains(function.first))
      unmatched.emplace(UniqueName(function.first).stem, &function);
  }

  const auto files_of = [](std::string_view one, std::string_view other) {
    return std::pair(UniqueName(one).path_hash, UniqueName(other).path_hash);
  };
  std::map<std::string_view, std::vector<std::string_view>> candidates;
  std::map<std::pair<std::string_view, std::string_view>, size_t> shared;
  for (const auto& [name, shape] : from) {
    if (to.contains(name)) continue;
    const auto [first, end] = unmatched.equal_range(UniqueName(name).stem);
    for (auto namesake = first; namesake != end; ++namesake) {
      const auto& [other_name, other_shape] = *namesake->second;
      candidates[name].push_back(other_name);
      if (!UniqueName(name).path_hash.empty() && shape.IsSameAs(other_shape))
        ++shared[files_of(name, other_name)];
    }
  }

  std::map<std::string, std::string> matches;
  for (auto& [name, others] : candidates) {
    const auto votes = [&](std::string_view other) { return shared[files_of(name, other)]; };
    std::ranges::sort(others, std::greater(), votes);
    if (others.size() == 1 || votes(others[0]) > votes(others[1])) matches.emplace(name, others[0]);
  }
  return matches;
}

}  // namespace etmprof
