#include "report/annotation.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

#include "report/wording.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

std::string_view CalleeOf(const Execution& execution, ElfAddress branch) {
  const auto jumps = execution.JumpsFrom(branch, branch + 1);
  if (jumps.size() != 1 || !jumps[0].to) return {};
  const auto [address, import] = execution.CalleeAt(*jumps[0].to);
  const auto symbols =
      address ? execution.symbols().At(*address) : std::span<const FunctionSymbol>();
  return symbols.empty() ? import : symbols[0].name;
}

// Appends a row for each instruction, with all but its text and its place in the source.
void AddCountedRows(const Execution& execution, ElfAddress first, ElfAddress end,
                    std::vector<Annotation::Line>& rows) {
  if (execution.binary().code->machine() == Machine::kOther) return;
  for (ElfAddress at = first; at < end && !execution.CodeFrom(at).empty();
       at = at + execution.InstructionSize(at)) {
    const uint64_t count = execution.CountAt(at);
    Annotation::Line& row = rows.emplace_back(at.value, "", count);
    if (execution.IsConditionalBranch(at)) {
      row.taken = std::min(count, execution.TakenAt(at));
      row.not_taken = count - row.taken;
    }
    if (const Instruction branch = execution.InstructionAt(at);
        branch.kind == Instruction::Kind::kDirect)
      row.target = {branch.target & ~uint64_t{1}};
  }
}

// Where a span is in the source of `scope`: inlined code is at its call.
struct FileAndLine {
  uint32_t file, line;
};
std::optional<FileAndLine> PlaceInScope(const DebugFunction& function,
                                        const DebugFunction::Span& span, uint32_t scope) {
  FileAndLine place{span.file, span.line};
  uint32_t inner = span.scope;
  for (; inner > scope; inner = function.scopes[inner].parent)
    place = {function.scopes[inner].call_file, function.scopes[inner].call_line};
  return inner == scope ? std::optional(place) : std::nullopt;
}

// The first scope that is not inside that one.
uint32_t EndOfScope(const DebugFunction& function, uint32_t scope) {
  uint32_t end = scope + 1;
  while (end < function.scopes.size() && function.scopes[end].parent >= scope) ++end;
  return end;
}

// Of rows that are sorted by scope, those of that one and of all inside it.
auto WithinScope(const auto& rows, const DebugFunction& function, uint32_t scope) {
  const auto scope_of = [](const auto& row) { return row.scope; };
  return std::span(std::ranges::lower_bound(rows, scope, {}, scope_of),
                   std::ranges::lower_bound(rows, EndOfScope(function, scope), {}, scope_of));
}

// Units may spell a header's folder differently.
fs::path FileNameOf(DebugInfo& debug_info, const DebugFunction& function, uint32_t scope) {
  return fs::path(debug_info.FileOf(function, scope).path).filename();
}

// Code from a file that the function's body includes gets no line.
void AddLines(DebugInfo& debug_info, const DebugFunction& function, uint32_t scope,
              const fs::path& own_name, std::span<Annotation::Line> rows) {
  std::map<uint32_t, bool> is_own_file;
  for (Annotation::Line& row : rows) {
    const DebugFunction::Span& span = function.SpanAt({row.place});
    const auto [file, line] = *PlaceInScope(function, span, scope);
    const auto [is_own, is_new] = is_own_file.try_emplace(file);
    if (is_new) {
      const fs::path path = debug_info.FileNumbered(function, file).path;
      is_own->second = path.empty() || path.filename() == own_name;
    }
    if (is_own->second && line >= function.scopes[scope].declaration_line) row.line = line;
    if (span.scope != scope) row.inlined = function.scopes[span.scope].name;
  }
}

// Where that scope has code or inlined calls, in the file that declares it.
std::vector<SourceFiles::Place> CodePlaces(DebugInfo& debug_info, const DebugFunction& function,
                                           uint32_t scope) {
  std::map<uint32_t, std::vector<SourceFiles::Place>> by_file;
  for (const DebugFunction::Span& span : function.spans) {
    if (span.scope == scope && span.line) by_file[span.file].push_back({span.line, span.column});
  }
  for (const DebugFunction::Scope& inner : function.scopes) {
    if (inner.parent == scope && inner.call_line)
      by_file[inner.call_file].push_back({inner.call_line, inner.call_column});
  }
  const fs::path own = fs::path(debug_info.FileOf(function, scope).path).lexically_normal();
  std::vector<SourceFiles::Place> places;
  for (const auto& [file, in_file] : by_file) {
    if (fs::path(debug_info.FileNumbered(function, file).path).lexically_normal() == own)
      places.insert(places.end(), in_file.begin(), in_file.end());
  }
  return places;
}

// Each line's count and busiest branch. A call that is inlined shows the busiest line in it.
std::map<uint32_t, Annotation::Line> CountsByLine(const DebugFunction& function, uint32_t scope,
                                                  const LineCounts& counts,
                                                  std::span<const Annotation::Line> rows) {
  std::map<uint32_t, Annotation::Line> lines;
  std::set<uint32_t> files;
  for (const Annotation::Line& row : rows) {
    Annotation::Line& line = lines[row.line];
    line.count = 0;
    if (row.line) files.insert(PlaceInScope(function, function.SpanAt({row.place}), scope)->file);
    if (row.taken + row.not_taken <= line.taken + line.not_taken) continue;
    line.taken = row.taken;
    line.not_taken = row.not_taken;
  }
  for (const LineCounts::Line& counted : WithinScope(counts.lines, function, scope)) {
    const auto place = PlaceInScope(
        function, {.scope = counted.scope, .line = counted.line, .file = counted.file}, scope);
    const auto line = place && files.contains(place->file) ? lines.find(place->line) : lines.end();
    if (line != lines.end()) line->second.count = std::max(*line->second.count, counted.count);
  }
  return lines;
}

// Copies may have inverted a branch, so their ways cannot be added. The busiest stands for all.
void AddCopyOfLine(const Annotation::Line& copy, Annotation::Line& sum) {
  sum.count = Saturated(__uint128_t{sum.count.value_or(0)} + *copy.count);
  if (copy.taken + copy.not_taken <= sum.taken + sum.not_taken) return;
  sum.taken = copy.taken;
  sum.not_taken = copy.not_taken;
}

std::string WithoutTabs(llvm::StringRef line) {
  std::string spaced;
  for (const char c : line.rtrim())
    spaced.append(c == '\t' ? 8 - spaced.size() % 8 : 1, c == '\t' ? ' ' : c);
  return spaced;
}

}  // namespace

std::optional<double> Annotation::Line::TakenShare() const {
  if (!taken && !not_taken) return std::nullopt;
  return 1.0 * taken / (taken + not_taken);
}

std::string Annotation::Line::TextWithCallee() const {
  return callee.empty() ? text : fmt::format("{} <{}>", text, Demangled(callee));
}

Annotation Annotator::Annotate(ExaminedBinary& binary, const FunctionSymbol& function) {
  Annotation annotation;
  std::vector<Annotation::Line>& rows = annotation.instructions;
  AddCountedRows(*binary.execution, function.address, function.end(), rows);
  Disassemble(*binary.execution, function, rows);
  const DebugFunction* described = binary.DebugFunctionOf(function);
  if (!described) {
    annotation.source_problem = Demangled(function.name) + " has no debug info. Build it with -g";
    return annotation;
  }
  AddLines(*binary.debug_info(), *described, 0, FileNameOf(*binary.debug_info(), *described, 0),
           rows);
  AddSource(binary, *described, 0,
            CountsByLine(*described, 0, binary.LineCountsOf(*described), rows), annotation);
  return annotation;
}

Annotation Annotator::Annotate(ExaminedBinary& binary, const InlinedFunction& function,
                               Wanted wanted) {
  Annotation annotation{.inlined = function.symbol};
  const InlinedFunction::Copy& first = function.copies[0];
  const fs::path file_name =
      FileNameOf(*binary.debug_info(), *binary.DebugFunctionOf(*first.host_symbol), first.scope);
  CountedLines counted;
  for (const auto& [host, symbol, scope] : function.copies) {
    const DebugFunction& described = *binary.DebugFunctionOf(*symbol);
    std::vector<Annotation::Line> rows;
    std::vector<DebugFunction::Span>& spans = spans_by_scope_[&described];
    if (spans.empty())
      std::ranges::stable_sort(spans = described.spans, {}, &DebugFunction::Span::scope);
    for (const DebugFunction::Span& span : WithinScope(spans, described, scope)) {
      if (span.first >= symbol->address && span.first < symbol->end())
        AddCountedRows(*binary.execution, span.first, span.end, rows);
    }
    std::ranges::sort(rows, {}, &Annotation::Line::place);
    AddLines(*binary.debug_info(), described, scope, file_name, rows);
    for (const auto& [number, line] :
         CountsByLine(described, scope, binary.LineCountsOf(described), rows))
      AddCopyOfLine(line, counted[number]);
    if (wanted == Wanted::kSource) continue;
    Disassemble(*binary.execution, *symbol, rows);
    annotation.instructions.insert(annotation.instructions.end(), rows.begin(), rows.end());
  }
  AddSource(binary, *binary.DebugFunctionOf(*first.host_symbol), first.scope, counted, annotation);
  return annotation;
}

void Annotator::Disassemble(const Execution& execution, const FunctionSymbol& function,
                            std::span<Annotation::Line> rows) {
  if (rows.empty()) return;
  const ElfFile& file = *execution.binary().code;
  const Disassembler& disassembler =
      disassemblers_.try_emplace({&file, function.is_thumb}, file, function.is_thumb).first->second;
  for (Annotation::Line& row : rows) {
    const ElfAddress at{row.place};
    row.text = disassembler.Text(execution.CodeFrom(at), at);
    row.callee = CalleeOf(execution, at);
  }
}

void Annotator::AddSource(ExaminedBinary& binary, const DebugFunction& function, uint32_t scope,
                          const CountedLines& counted, Annotation& annotation) {
  const SourceFile& file = binary.debug_info()->FileOf(function, scope);
  const auto [found, problem, doubt] =
      sources_.Find(file, function.scopes[scope], CodePlaces(*binary.debug_info(), function, scope),
                    binary.execution->binary().debug->path());
  annotation.source_file = found ? found->path.native() : file.path;
  annotation.source_problem = problem;
  if (!found) return;
  const SourceFiles::Source& source = *found;
  const uint64_t first = std::max(1U, function.scopes[scope].declaration_line);
  const uint64_t last = std::max<uint64_t>(first, counted.empty() ? 0 : counted.rbegin()->first);
  if (last > source.lines.size()) {
    annotation.source_problem = fmt::format(
        "{} lacks the lines that the debug info names. Add the version that was compiled with "
        "--source-dir",
        source.path.native());
    return;
  }
  for (uint64_t number = first; number <= last; ++number) {
    Annotation::Line& line = annotation.source.emplace_back(
        counted.contains(number) ? counted.at(number) : Annotation::Line{});
    line.place = number;
    line.text = WithoutTabs(source.lines[number - 1]);
  }
  annotation.source_caution = doubt;
}

}  // namespace etmprof
