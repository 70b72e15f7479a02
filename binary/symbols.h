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

  ElfAddress end() const { return address + size; }
  // Without what link-time optimisation, splitting and GCC's cloning add.
  std::string_view SourceName() const;
};

// The functions in an ELF file's symbol table or, if it is stripped, those that it exports.
class Symbols {
 public:
  explicit Symbols(const ElfFile& file);

  // By address, then name.
  const std::vector<FunctionSymbol>& functions() const { return functions_; }

  // A function and its aliases.
  std::span<const FunctionSymbol> At(ElfAddress address) const;
  // The last function that starts at or before the address, if any.
  const FunctionSymbol* AtOrBefore(ElfAddress address) const;

 private:
  std::vector<FunctionSymbol> functions_;
};

// Of any type.
std::optional<ElfAddress> FindSymbol(const ElfFile& file, std::string_view name);

}  // namespace etmprof
