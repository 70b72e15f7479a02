#include "binary/symbols.h"

#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>

namespace etmprof {
namespace {

using llvm::expectedToOptional;
using llvm::object::SymbolRef;

std::string_view NameOf(const SymbolRef& symbol) {
  return expectedToOptional(symbol.getName()).value_or("");
}

ElfAddress AddressOf(const SymbolRef& symbol) {
  return {expectedToOptional(symbol.getAddress()).value_or(0)};
}

bool IsInText(const SymbolRef& symbol) {
  const auto section = expectedToOptional(symbol.getSection());
  return section && *section != symbol.getObject()->section_end() && (*section)->isText();
}

}  // namespace

std::string_view FunctionSymbol::SourceName() const {
  constexpr std::string_view kUnique = ".__uniq.";
  const size_t unique = name.find(kUnique);
  return name.substr(0, name.find('.', unique == name.npos ? 1 : unique + kUnique.size()));
}

Symbols::Symbols(const ElfFile& file) {
  const auto& object = llvm::cast<llvm::object::ELFObjectFileBase>(file.object());
  for (const llvm::object::ELFSymbolRef symbol :
       file.has_symbols() ? object.symbols() : object.getDynamicSymbolIterators()) {
    // The kernel's assembly gives code that is not called as C is a size, but no type.
    const bool is_untyped_code =
        symbol.getELFType() == llvm::ELF::STT_NOTYPE && symbol.getSize() > 0 && IsInText(symbol);
    if (symbol.getELFType() != llvm::ELF::STT_FUNC && !is_untyped_code) continue;
    const uint32_t flags = expectedToOptional(symbol.getFlags()).value_or(SymbolRef::SF_Undefined);
    if (flags & SymbolRef::SF_Undefined) continue;
    functions_.push_back(
        {AddressOf(symbol), symbol.getSize(), NameOf(symbol), (flags & SymbolRef::SF_Thumb) != 0});
  }
  std::ranges::sort(functions_, {},
                    [](const FunctionSymbol& f) { return std::pair(f.address, f.name); });
}

std::span<const FunctionSymbol> Symbols::At(ElfAddress address) const {
  const auto address_of = [](const FunctionSymbol& function) { return function.address; };
  return {std::ranges::lower_bound(functions_, address, {}, address_of),
          std::ranges::upper_bound(functions_, address, {}, address_of)};
}

const FunctionSymbol* Symbols::AtOrBefore(ElfAddress address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &FunctionSymbol::address);
  return after == functions_.begin() ? nullptr : &after[-1];
}

std::optional<ElfAddress> FindSymbol(const ElfFile& file, std::string_view name) {
  for (const SymbolRef& symbol : file.object().symbols()) {
    if (NameOf(symbol) == name) return AddressOf(symbol);
  }
  return std::nullopt;
}

}  // namespace etmprof
