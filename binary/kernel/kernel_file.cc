#include "binary/kernel/kernel_file.h"

#include <llvm/Object/ELFObjectFile.h>

#include "binary/kernel/patch_tables.h"
#include "binary/symbols.h"

namespace etmprof {
namespace {

void ReadSymbols(KernelFile& file) {
  using llvm::expectedToOptional;
  const auto& object = llvm::cast<llvm::object::ELFObjectFileBase>(file.binary.fullest().object());
  for (const llvm::object::ELFSymbolRef symbol : object.symbols()) {
    const std::string_view name = expectedToOptional(symbol.getName()).value_or("");
    const ElfAddress address{expectedToOptional(symbol.getAddress()).value_or(0)};
    if (name.empty() || name.starts_with('$') || address.value == 0) continue;
    if (symbol.getBinding() == llvm::ELF::STB_LOCAL) {
      file.symbols.emplace(name, address);
    } else {
      file.symbols[name] = address;
      file.globals.insert(name);
    }
    const auto offset = symbol.getELFType() == llvm::ELF::STT_FUNC
                            ? file.binary.code->OffsetOf(address)
                            : std::nullopt;
    if (offset) file.functions.insert(offset->value);
  }
}

}  // namespace

KernelFile::KernelFile(const Binary& binary) : binary(binary), code(binary.code->CodeByOffset()) {
  ReadSymbols(*this);
  if (binary.code->is_module()) {
    for (const auto& [address, name] : ImportedCalls(*binary.code)) imports[address.value] = name;
    for (const ElfAddress address : VeneerSites(*binary.code)) veneer_sites.insert(address.value);
  }
  ReadPatchTables(*this);
}

uint32_t KernelFile::OpcodeAt(uint64_t offset) const {
  const Bytes bytes = code.From(offset);
  return bytes.size() >= 4 ? LoadUnaligned<uint32_t>(bytes.data()) : 0;
}

Operation KernelFile::OperationAt(uint64_t offset) const {
  const auto import = imports.find(offset);
  return {DecodeA64(OpcodeAt(offset), offset), import == imports.end() ? "" : import->second};
}

std::optional<uint64_t> KernelFile::OffsetOf(std::string_view symbol) const {
  const auto found = symbols.find(symbol);
  const auto offset = found == symbols.end() ? std::nullopt : binary.code->OffsetOf(found->second);
  return offset ? std::optional(offset->value) : std::nullopt;
}

bool KernelFile::IsEntryOrReturn(uint64_t offset) const {
  return functions.contains(offset) || DecodeA64(OpcodeAt(offset - 4), 0).is_call ||
         IsTracingSite(offset - 4);
}

// A landing pad for BTI may come first.
bool KernelFile::IsTracingSite(uint64_t offset) const {
  return OpcodeAt(offset) == kNop && OpcodeAt(offset - 4) == kNop &&
         (functions.contains(offset - 4) || functions.contains(offset - 8));
}

}  // namespace etmprof
