#pragma once

#include <filesystem>
#include <map>

#include "binary/disassembler.h"
#include "report/examined_binary.h"
#include "report/inlined_functions.h"
#include "report/source_files.h"

namespace etmprof {

// A function's code, with how often each part ran.
struct Annotation {
  struct Line {
    uint64_t place;  // An address, or a line number.
    std::string text;
    std::optional<uint64_t> count;  // Absent for a line that has no code.
    // For a conditional branch that ran, or a line's busiest. Otherwise both are 0.
    uint64_t taken = 0, not_taken = 0;

    // These are for an instruction.
    uint32_t line = 0;                 // In the function's own source, or 0.
    std::string_view inlined;          // The symbol of the innermost function, if it is another.
    std::optional<ElfAddress> target;  // Of a direct branch.
    std::string_view callee;           // The symbol that it led to, if only one.

    std::optional<double> TakenShare() const;
    std::string TextWithCallee() const;
  };

  std::vector<Line> instructions;
  std::string source_file;     // Empty without debug info.
  std::vector<Line> source;    // Inlined code counts at its call.
  std::string source_problem;  // Why that is empty, and what to do.
  std::string source_caution;  // Why it may not be what was compiled.
  std::string_view inlined;    // The function's symbol, if these are its copies in others.
};

// Keeps what functions share, so that annotating thousands of them is quick.
class Annotator {
 public:
  enum class Wanted { kSource, kSourceAndInstructions };

  explicit Annotator(std::span<const std::filesystem::path> source_folders)
      : sources_(source_folders) {}

  Annotation Annotate(ExaminedBinary& binary, const FunctionSymbol& function);
  // A line has the sum of its counts in each copy.
  Annotation Annotate(ExaminedBinary& binary, const InlinedFunction& function, Wanted wanted);

  const std::vector<std::filesystem::path>& SourcesRead() const { return sources_.paths_read(); }

 private:
  using CountedLines = std::map<uint32_t, Annotation::Line>;

  void Disassemble(const Execution& execution, const FunctionSymbol& function,
                   std::span<Annotation::Line> rows);
  void AddSource(ExaminedBinary& binary, const DebugFunction& function, uint32_t scope,
                 const CountedLines& counted, Annotation& annotation);

  SourceFiles sources_;
  std::map<const DebugFunction*, std::vector<DebugFunction::Span>> spans_by_scope_;
  std::map<std::pair<const ElfFile*, bool>, Disassembler> disassemblers_;
};

}  // namespace etmprof
