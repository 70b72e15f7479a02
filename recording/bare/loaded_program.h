#pragma once

#include <span>
#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace etmprof {

// A program or library of a bare trace, and where it was.
struct LoadedProgram {
  std::shared_ptr<const ElfFile> file;
  uint64_t bias = 0;  // A runtime address minus this is an ELF address.

  RuntimeAddress StartOf(const ElfFile::Segment& segment) const {
    return {segment.address.value + bias};
  }
};

// From the values of --elf: FILE or FILE@ADDRESS.
std::vector<LoadedProgram> LoadPrograms(std::span<const std::string> arguments);

}  // namespace etmprof
