#pragma once

#include <string_view>
#include <vector>

#include "binary/elf_file.h"
#include "binary/function_name.h"

namespace etmprof {

struct FunctionSymbol {
  ElfAddress address;
  uint64_t size;
  std::string_view name;  // Lives as long as the ELF file.
  bool is_thumb;
  uint32_t number;  // Rises with its place in the symbol table.
  ElfAddress section_end;
  bool is_go = false;

  ElfAddress end() const { return address + size; }
  FunctionName Parsed() const { return is_go ? FunctionName::Plain(name) : FunctionName::Of(name); }
  std::string_view SourceName() const { return Parsed().source; }
};

// The functions in an ELF file's symbol table or, if it is stripped, those that it exports and
// those of its compressed table, .gnu_debugdata.
class Symbols {
 public:
  explicit Symbols(const ElfFile& file);

  // By address, then name.
  const std::vector<FunctionSymbol>& functions() const { return functions_; }

  // False if only exported functions are known.
  bool is_complete() const { return is_complete_; }

  // False also after the linker's -x.
  bool has_locals() const { return has_locals_; }

  bool is_go() const { return is_go_; }

  // A function and its aliases.
  std::span<const FunctionSymbol> At(ElfAddress address) const;
  // The last function that starts at or before the address, if any.
  const FunctionSymbol* AtOrBefore(ElfAddress address) const;
  // Assembly may give no size, and then the next function ends it, or its section does.
  ElfAddress EndOf(const FunctionSymbol& function) const;

 private:
  void Add(const ElfFile& file);

  std::shared_ptr<const ElfFile> embedded_;
  bool is_complete_;
  bool has_locals_ = false;
  bool is_go_;
  std::vector<FunctionSymbol> functions_;
};

// Of any type.
std::optional<ElfAddress> FindSymbol(const ElfFile& file, std::string_view name);

}  // namespace etmprof
