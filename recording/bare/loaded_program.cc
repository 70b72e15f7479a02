#include "recording/bare/loaded_program.h"

#include <llvm/ADT/StringRef.h>

#include <filesystem>

#include "binary/symdir_index.h"
#include "io/error.h"

namespace etmprof {
namespace {

LoadedProgram Load(const std::string& argument) {
  std::error_code error;
  const size_t mark =
      std::filesystem::exists(argument, error) ? std::string::npos : argument.rfind('@');
  const auto file = TryOpenElf(argument.substr(0, mark));
  if (!file || !file->has_code())
    throw Error("--elf {}: not an ELF file with code. Give the linked program", argument);
  if (mark == std::string::npos) return {file};

  llvm::StringRef digits = llvm::StringRef(argument).substr(mark + 1).trim();
  digits.consume_front_insensitive("0x");
  uint64_t address = 0;
  if (digits.getAsInteger(16, address)) {
    throw Error(
        "--elf {}: that is no address. After the @, write in hexadecimal where the file's first "
        "mapping starts, as /proc/PID/maps does",
        argument);
  }
  const LoadedProgram program{file, address - file->first_page().value};
  for (const ElfFile::Segment& segment : file->segments()) {
    const RuntimeAddress first = program.StartOf(segment);
    if (first.value < address || first + (segment.size - 1) < first)
      throw Error("--elf {}: its code would pass the end of memory. Check the address", argument);
  }
  return program;
}

bool Overlap(const LoadedProgram& a, const LoadedProgram& b) {
  for (const ElfFile::Segment& one : a.file->segments()) {
    for (const ElfFile::Segment& other : b.file->segments()) {
      if (a.StartOf(one) - b.StartOf(other) < other.size ||
          b.StartOf(other) - a.StartOf(one) < one.size)
        return true;
    }
  }
  return false;
}

}  // namespace

std::vector<LoadedProgram> LoadPrograms(std::span<const std::string> arguments) {
  std::vector<LoadedProgram> programs;
  for (const std::string& argument : arguments) {
    const LoadedProgram program = Load(argument);
    for (size_t i = 0; i < programs.size(); ++i) {
      // Firmware's overlays do share addresses, and their trace is lost as ambiguous.
      const bool is_placed = program.file->is_position_independent() || program.bias ||
                             programs[i].file->is_position_independent() || programs[i].bias;
      if (is_placed && argument != arguments[i] && Overlap(program, programs[i])) {
        throw Error(
            "--elf {} and --elf {} have code at the same addresses. Say where each was loaded, "
            "with --elf FILE@ADDRESS",
            arguments[i], argument);
      }
    }
    programs.push_back(program);
  }
  return programs;
}

}  // namespace etmprof
