#include "report/annotation.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

#include "io/error.h"
#include "io/input_file.h"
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

// Under each folder, the path's longest tail that exists. Empty if there is none.
fs::path FindSource(const fs::path& file, std::span<const fs::path> folders) {
  std::vector<fs::path> candidates = {file};
  const std::string name = file.lexically_normal().relative_path();
  for (const fs::path& folder : folders) {
    for (llvm::StringRef tail = name; !tail.empty(); tail = tail.split('/').second)
      candidates.push_back(folder / tail.str());
  }
  std::error_code error;
  const auto found = std::ranges::find_if(
      candidates, [&](const fs::path& path) { return fs::is_regular_file(path, error); });
  return found == candidates.end() ? fs::path() : *found;
}

void AddLines(const DebugFunction& function, std::vector<Annotation::Line>& instructions) {
  for (Annotation::Line& instruction : instructions) {
    const DebugFunction::Span& span = function.SpanAt({instruction.place});
    uint32_t line = span.line;
    for (uint32_t scope = span.scope; scope; scope = function.scopes[scope].parent)
      line = function.scopes[scope].call_line;
    if (line >= function.scopes[0].declaration_line) instruction.line = line;
    if (span.scope) instruction.inlined = function.scopes[span.scope].name;
  }
}

std::string WithoutTabs(llvm::StringRef line) {
  std::string spaced;
  for (const char c : line.rtrim())
    spaced.append(c == '\t' ? 8 - spaced.size() % 8 : 1, c == '\t' ? ' ' : c);
  return spaced;
}

std::vector<Annotation::Line> AnnotateSource(uint64_t first,
                                             const std::vector<Annotation::Line>& instructions,
                                             std::span<const std::string_view> text) {
  uint64_t last = 0;
  for (const Annotation::Line& instruction : instructions)
    last = std::max<uint64_t>(last, instruction.line);
  std::vector<Annotation::Line> lines;
  for (uint64_t number = first; number <= last && number <= text.size(); ++number)
    lines.push_back({number, WithoutTabs(text[number - 1])});
  for (const Annotation::Line& instruction : instructions) {
    if (instruction.line < first || instruction.line - first >= lines.size()) continue;
    Annotation::Line& line = lines[instruction.line - first];
    line.count = std::max(line.count, instruction.count);
    if (instruction.taken + instruction.not_taken <= line.taken + line.not_taken) continue;
    line.taken = instruction.taken;
    line.not_taken = instruction.not_taken;
  }
  return lines;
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
  Annotation annotation{Disassemble(*binary.execution, function)};
  DebugInfo* debug_info = binary.debug_info();
  const DebugFunction* described = debug_info ? debug_info->FunctionAt(function.address) : nullptr;
  if (!described) {
    annotation.source_problem = Demangled(function.name) + " has no debug info. Build it with -g";
    return annotation;
  }
  AddLines(*described, annotation.instructions);
  annotation.source_file = debug_info->FileOf(*described).path;
  const Source& source = SourceOf(annotation.source_file);
  annotation.source = AnnotateSource(std::max(1U, described->scopes[0].declaration_line),
                                     annotation.instructions, source.lines);
  annotation.source_problem = source.problem;
  if (annotation.source.empty() && source.problem.empty()) {
    annotation.source_problem = fmt::format(
        "{} lacks the lines that the debug info names. If it has changed, put the "
        "version that was compiled in its place",
        source.path.native());
  }
  return annotation;
}

std::vector<fs::path> Annotator::SourcesRead() const {
  std::vector<fs::path> paths;
  for (const auto& [file, source] : sources_) {
    if (!source.path.empty()) paths.push_back(source.path);
  }
  return paths;
}

std::vector<Annotation::Line> Annotator::Disassemble(const Execution& execution,
                                                     const FunctionSymbol& function) {
  const ElfFile& file = *execution.binary().code;
  if (file.machine() == Machine::kOther) return {};
  const Disassembler& disassembler =
      disassemblers_.try_emplace({&file, function.is_thumb}, file, function.is_thumb).first->second;
  std::vector<Annotation::Line> rows;
  for (ElfAddress at = function.address; at < function.end() && !execution.CodeFrom(at).empty();
       at = at + execution.InstructionSize(at)) {
    const uint64_t count = execution.CountAt(at);
    Annotation::Line& row =
        rows.emplace_back(at.value, disassembler.Text(execution.CodeFrom(at), at), count);
    if (execution.IsConditionalBranch(at)) {
      row.taken = std::min(count, execution.TakenAt(at));
      row.not_taken = count - row.taken;
    }
    if (const Instruction branch = execution.InstructionAt(at);
        branch.kind == Instruction::Kind::kDirect)
      row.target = {branch.target & ~uint64_t{1}};
    row.callee = CalleeOf(execution, at);
  }
  return rows;
}

const Annotator::Source& Annotator::SourceOf(const std::string& file) {
  const auto [entry, is_new] = sources_.try_emplace(file);
  Source& source = entry->second;
  if (!is_new) return source;
  source.path = FindSource(file, source_folders_);
  if (source.path.empty()) {
    source.problem = file + " was not found. Add its folder with --source-dir";
    return source;
  }
  try {
    source.bytes = MapFile(source.path);
  } catch (const Error& error) {
    source.problem = fmt::format("{}: {}", source.path.native(), error.what());
    return source;
  }
  llvm::StringRef text = AsText(source.bytes.view);
  text.consume_front("\xef\xbb\xbf");
  for (const llvm::StringRef line : llvm::split(text, '\n')) source.lines.push_back(line);
  return source;
}

}  // namespace etmprof
