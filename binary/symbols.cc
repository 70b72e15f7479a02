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

// Rust's older mangling has dots inside names, and ends with a hash. 0 for any other symbol.
size_t EndOfRustName(std::string_view symbol) {
  constexpr size_t kHashSize = 19;
  for (size_t at = 0;
       symbol.starts_with("_ZN") && (at = symbol.find("17h", at + 1)) != symbol.npos;) {
    if (symbol.find_first_not_of("0123456789abcdef", at + 3) == at + kHashSize &&
        symbol[at + kHashSize] == 'E')
      return at + kHashSize;
  }
  return 0;
}

}  // namespace

std::string_view SourceNameOf(std::string_view symbol) {
  const size_t unique = symbol.find(kUniqueSuffix);
  const size_t kept =
      unique == symbol.npos ? EndOfRustName(symbol) + 1 : unique + kUniqueSuffix.size();
  return symbol.substr(0, symbol.find_first_of(".@", kept));
}

bool IsVariantOf(std::string_view name, std::string_view other) {
  const auto [at, in_other] = std::ranges::mismatch(name, other);
  return name.size() == other.size() &&
         (at == name.end() ||
          (at != name.begin() && std::isdigit(*at) && std::isdigit(*in_other) &&
           std::strchr("CDI", at[-1]) && std::equal(at + 1, name.end(), in_other + 1)));
}

Symbols::Symbols(const ElfFile& file)
    : embedded_(EmbeddedIn(file)), is_complete_(file.has_symbols() || embedded_) {
  Add(file);
  if (embedded_) Add(*embedded_);
  std::ranges::sort(functions_, {},
                    [](const FunctionSymbol& f) { return std::pair(f.address, f.name); });
}

void Symbols::Add(const ElfFile& file) {
  const auto& object = llvm::cast<llvm::object::ELFObjectFileBase>(file.object());
  for (const llvm::object::ELFSymbolRef symbol :
       file.has_symbols() ? object.symbols() : object.getDynamicSymbolIterators()) {
    const auto section = SectionOf(symbol);
    // The kernel's assembly gives code that is not called as C is a size, but no type.
    const bool is_untyped_code = symbol.getELFType() == llvm::ELF::STT_NOTYPE &&
                                 symbol.getSize() > 0 && section && section->isText();
    if (symbol.getELFType() != llvm::ELF::STT_FUNC && !is_untyped_code) continue;
    const uint32_t flags = expectedToOptional(symbol.getFlags()).value_or(SymbolRef::SF_Undefined);
    // BOLT gives some of the marks between code and data, such as $x, a function's type.
    const std::string_view stem = SourceNameOf(NameOf(symbol));
    if ((flags & SymbolRef::SF_Undefined) || (stem.size() == 2 && stem[0] == '$')) continue;
    has_locals_ |= !(flags & SymbolRef::SF_Global) && !(flags & SymbolRef::SF_Hidden);
    functions_.push_back({AddressOf(symbol),
                          symbol.getSize(),
                          NameOf(symbol),
                          (flags & SymbolRef::SF_Thumb) != 0,
                          static_cast<uint32_t>(functions_.size()),
                          {section ? section->getAddress() + section->getSize() : 0}});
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
