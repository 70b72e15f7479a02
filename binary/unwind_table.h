#pragma once

#include <optional>
#include <vector>

#include "binary/elf_file.h"

namespace etmprof {

// What .eh_frame says about functions. Stripping leaves it, since exceptions need it.
class UnwindTable {
 public:
  struct Function {
    ElfAddress first, end;
    std::optional<ElfAddress> handlers;  // Its table in .gcc_except_table.
    bool is_outermost;                   // It has no return address.
  };

  // Empty if the file has no table that can be read. The file must outlive this object.
  explicit UnwindTable(const ElfFile& file);

  const Function* At(ElfAddress address) const;

  // Where an exception that passes through this call stops, if it does.
  std::optional<ElfAddress> LandingPadFor(ElfAddress call) const;
  bool IsLandingPad(ElfAddress address) const;

 private:
  struct Handler {
    ElfAddress first, end, landing_pad;
  };
  std::vector<Handler> HandlersAround(ElfAddress address) const;

  const uint8_t pointer_size_;
  const std::optional<ElfFile::NamedSection> handlers_;
  std::vector<Function> functions_;  // By address.
};

}  // namespace etmprof
