#pragma once

#include <filesystem>
#include <map>

#include "binary/disassembler.h"
#include "report/examined_binary.h"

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
};

// Keeps what functions share, so that annotating thousands of them is quick.
class Annotator {
 public:
  // Source is looked for where it was compiled, then under each of `source_folders`.
  explicit Annotator(std::span<const std::filesystem::path> source_folders)
      : source_folders_(source_folders) {}

  Annotation Annotate(ExaminedBinary& binary, const FunctionSymbol& function);

  std::vector<std::filesystem::path> SourcesRead() const;

 private:
  struct Source {
    std::filesystem::path path;  // Where it was found.
    SharedBytes bytes;
    std::vector<std::string_view> lines;
    std::string problem;
  };

  std::vector<Annotation::Line> Disassemble(const Execution& execution,
                                            const FunctionSymbol& function);
  const Source& SourceOf(const std::string& file);

  const std::span<const std::filesystem::path> source_folders_;
  std::map<std::pair<const ElfFile*, bool>, Disassembler> disassemblers_;
  std::map<std::string, Source> sources_;
};

}  // namespace etmprof
