#pragma once

#include <string_view>
#include <vector>

#include "binary/elf_file.h"

namespace etmprof {

struct FunctionSymbol {
  ElfAddress address;
  uint64_t size;
  std::string_view name;  // Lives as long as the ELF file.
  bool is_thumb;
};

// The functions in an ELF file's symbol table.
class Symbols {
 public:
  explicit Symbols(const ElfFile& file);

  // By address, then name.
  const std::vector<FunctionSymbol>& functions() const { return functions_; }

  // The last function that starts at or before the address, if any.
  const FunctionSymbol* AtOrBefore(ElfAddress address) const;

 private:
  std::vector<FunctionSymbol> functions_;
};

// Of any type.
std::optional<ElfAddress> FindSymbol(const ElfFile& file, std::string_view name);

}  // namespace etmprof
