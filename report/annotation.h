#pragma once

#include <filesystem>

#include "report/examined_binary.h"

namespace etmprof {

// A function's code, with how often each part ran.
struct Annotation {
  struct Row {
    uint64_t place;  // An address, or a line number.
    std::string text;
    std::optional<uint64_t> count;  // Absent for a line that has no code.
    // For a conditional branch that ran, or a line's busiest: the share of times it was taken.
    std::optional<double> taken;
  };

  std::vector<Row> instructions;
  std::string source_file;            // Empty without debug info.
  std::filesystem::path source_read;  // Where that was found.
  std::vector<Row> source;  // Empty if the file is not found. Inlined code counts at its call.
};

// Source is looked for where it was compiled, then under each of `source_folders`.
Annotation Annotate(ExaminedBinary& binary, const FunctionSymbol& function,
                    std::span<const std::filesystem::path> source_folders);

}  // namespace etmprof
