#pragma once

#include <memory>
#include <string>

#include "binary/elf_file.h"

namespace etmprof {

// Gives Arm instructions as text, through LLVM.
class Disassembler {
 public:
  Disassembler(const ElfFile& file, bool is_thumb);
  ~Disassembler();

  // Of the instruction that `bytes` start with.
  std::string Text(Bytes bytes, ElfAddress address) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace etmprof
