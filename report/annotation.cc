#include "report/annotation.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

#include "binary/disassembler.h"
#include "io/error.h"
#include "io/input_file.h"
#include "report/wording.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

std::vector<Annotation::Row> Disassemble(const Execution& execution,
                                         const FunctionSymbol& function) {
  const ElfFile& file = *execution.binary().code;
  if (file.machine() == Machine::kOther) return {};
  const Disassembler disassembler(file, function.is_thumb);
  std::vector<Annotation::Row> rows;
  for (ElfAddress at = function.address; at < function.end() && !execution.CodeFrom(at).empty();
       at = at + execution.InstructionSize(at)) {
    Annotation::Row& row = rows.emplace_back(
        at.value, disassembler.Text(execution.CodeFrom(at), at), execution.CountAt(at));
    if (*row.count && execution.IsConditionalBranch(at))
      row.taken = std::min(1.0, 1.0 * execution.TakenAt(at) / *row.count);
    const auto jumps = execution.JumpsFrom(at, at + 1);
    if (jumps.size() != 1 || !jumps[0].to) continue;
    const auto [address, import] = execution.CalleeAt(*jumps[0].to);
    const auto symbols =
        address ? execution.symbols().At(*address) : std::span<const FunctionSymbol>();
    if (const std::string_view name = symbols.empty() ? import : symbols[0].name; !name.empty())
      row.text += fmt::format(" <{}>", Demangled(name));
  }
  return rows;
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

std::vector<Annotation::Row> AnnotateSource(const DebugFunction& function,
                                            const std::vector<Annotation::Row>& instructions,
                                            llvm::StringRef text) {
  std::map<uint64_t, Annotation::Row> lines;
  std::map<uint64_t, uint64_t> busiest_branch;
  const uint32_t first = function.scopes[0].declaration_line;
  for (const Annotation::Row& instruction : instructions) {
    const DebugFunction::Span& span = function.SpanAt({instruction.place});
    uint32_t number = span.line;
    for (uint32_t scope = span.scope; scope; scope = function.scopes[scope].parent)
      number = function.scopes[scope].call_line;
    if (number < first) continue;
    Annotation::Row& line = lines[number];
    line.count = std::max(line.count, instruction.count);
    if (instruction.taken && *instruction.count > busiest_branch[number]) {
      busiest_branch[number] = *instruction.count;
      line.taken = instruction.taken;
    }
  }
  std::vector<Annotation::Row> rows;
  const uint64_t last = lines.empty() ? 0 : lines.rbegin()->first;
  text.consume_front("\xef\xbb\xbf");
  uint64_t number = 0;
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    if (++number > last) break;
    if (number < first) continue;
    std::string spaced;
    for (const char c : line.rtrim())
      spaced.append(c == '\t' ? 8 - spaced.size() % 8 : 1, c == '\t' ? ' ' : c);
    rows.push_back({number, spaced, lines[number].count, lines[number].taken});
  }
  return rows;
}

}  // namespace

Annotation Annotate(ExaminedBinary& binary, const FunctionSymbol& function,
                    std::span<const fs::path> source_folders) {
  Annotation annotation{Disassemble(*binary.execution, function)};
  DebugInfo* debug_info = binary.debug_info();
  const DebugFunction* described = debug_info ? debug_info->FunctionAt(function.address) : nullptr;
  if (!described) return annotation;
  annotation.source_file = debug_info->FileOf(*described);
  const fs::path& found = annotation.source_read =
      FindSource(annotation.source_file, source_folders);
  if (found.empty()) return annotation;
  const SharedBytes text = Naming(found.native(), [&] { return MapFile(found); });
  annotation.source = AnnotateSource(*described, annotation.instructions, AsText(text.view));
  return annotation;
}

}  // namespace etmprof
