#include "binary/symbols.h"

#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "io/archive.h"
#include "io/error.h"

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

std::optional<llvm::object::SectionRef> SectionOf(const SymbolRef& symbol) {
  const auto section = expectedToOptional(symbol.getSection());
  if (!section || *section == symbol.getObject()->section_end()) return std::nullopt;
  return **section;
}

// Fedora and Android keep the other functions' symbols in a small ELF file inside a stripped one.
std::shared_ptr<const ElfFile> EmbeddedIn(const ElfFile& file) {
  const auto section = file.has_symbols() ? std::nullopt : file.FindSection(".gnu_debugdata");
  try {
    return section ? ElfFile::Open(file.path(), Decompress(file.bytes().Share(section->bytes)))
                   : nullptr;
  } catch (const Error&) {
    return nullptr;  // It is then as any stripped file.
  }
}

}  // namespace

Symbols::Symbols(const ElfFile& file)
    : embedded_(EmbeddedIn(file)),
      is_complete_(file.has_symbols() || embedded_),
      is_go_(file.FindSection(".go.buildinfo").has_value()) {
  Add(file);
  if (embedded_) Add(*embedded_);
  std::ranges::sort(functions_, {},
                    [](const FunctionSymbol& f) { return std::pair(f.address, f.name); });
}

void Symbols::Add(const ElfFile& file) {
  const auto& object = llvm::cast<llvm::object::ELFObjectFileBase>(file.object());
  for (const llvm::object::ELFSymbolRef symbol :
       file.has_symbols() ? object.symbols() : object.getDynamicSymbolIterators()) {
    if (symbol.getELFType() != llvm::ELF::STT_FUNC && symbol.getSize() == 0) continue;
    const auto section = SectionOf(symbol);
    // The kernel's assembly gives code that is not called as C is a size, but no type.
    const bool is_untyped_code = symbol.getELFType() == llvm::ELF::STT_NOTYPE &&
                                 symbol.getSize() > 0 && section && section->isText();
    if (symbol.getELFType() != llvm::ELF::STT_FUNC && !is_untyped_code) continue;
    const uint32_t flags = expectedToOptional(symbol.getFlags()).value_or(SymbolRef::SF_Undefined);
    // BOLT gives some of the marks between code and data, such as $x, a function's type.
    const std::string_view name = NameOf(symbol);
    const bool is_mark = name.starts_with('$') && FunctionName::Of(name).source.size() == 2;
    if ((flags & SymbolRef::SF_Undefined) || is_mark) continue;
    has_locals_ |= !(flags & SymbolRef::SF_Global) && !(flags & SymbolRef::SF_Hidden);
    functions_.push_back({AddressOf(symbol),
                          symbol.getSize(),
                          name,
                          (flags & SymbolRef::SF_Thumb) != 0,
                          static_cast<uint32_t>(functions_.size()),
                          {section ? section->getAddress() + section->getSize() : 0},
                          is_go_});
  }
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

ElfAddress Symbols::EndOf(const FunctionSymbol& function) const {
  const auto next =
      std::ranges::upper_bound(functions_, function.address, {}, &FunctionSymbol::address);
  if (function.size || function.section_end <= function.address) return function.end();
  return next == functions_.end() ? function.section_end
                                  : std::min(next->address, function.section_end);
}

std::optional<ElfAddress> FindSymbol(const ElfFile& file, std::string_view name) {
  for (const SymbolRef& symbol : file.object().symbols()) {
    if (NameOf(symbol) == name) return AddressOf(symbol);
  }
  return std::nullopt;
}

}  // namespace etmprof
