#include "binary/stubs.h"

#include <llvm/Object/ELFObjectFile.h>

#include "binary/kernel/kernel_module.h"
#include "binary/llvm_target.h"

namespace etmprof {

Stubs::Stubs(const ElfFile& code, const Symbols& symbols)
    : symbols_(symbols), imported_calls_(ImportedCalls(code)) {
  for (const char* name : {".plt", ".iplt"}) {
    if (const auto table = code.FindSection(name))
      tables_.emplace_back(table->address, table->bytes.size());
  }
  if (tables_.empty() || code.machine() == Machine::kOther) return;
  const auto& object = llvm::cast<llvm::object::ELFObjectFileBase>(code.object());
  const LlvmTarget target(code.machine(), false);
#if LLVM_VERSION_MAJOR >= 21
  const auto entries = object.getPltEntries(*target.subtarget);
#else
  const auto entries = object.getPltEntries();
#endif
  for (const llvm::object::ELFPltEntry& entry : entries) {
    if (!entry.Symbol) continue;
    const llvm::object::SymbolRef symbol(*entry.Symbol, &object);
    imports_[{entry.Address}] = llvm::expectedToOptional(symbol.getName()).value_or("");
  }
}

bool Stubs::IsInPlt(ElfAddress address) const {
  return std::ranges::any_of(
      tables_, [&](const auto& table) { return address - table.first < table.second; });
}

bool Stubs::Contains(ElfAddress address) const {
  if (IsInPlt(address)) return true;
  const FunctionSymbol* symbol = symbols_.AtOrBefore(address);
  // lld's names, and GNU ld's.
  return symbol && symbol->name.starts_with("__") &&
         (symbol->name.find("Thunk_") != std::string_view::npos ||
          symbol->name.ends_with("_veneer"));
}

std::string_view Stubs::ImportCalledAt(ElfAddress branch) const {
  const auto found = imported_calls_.find(branch);
  return found == imported_calls_.end() ? std::string_view() : found->second;
}

std::string_view Stubs::ImportAt(ElfAddress address) const {
  const auto found = imports_.find(address);
  return found == imports_.end() ? std::string_view() : found->second;
}

}  // namespace etmprof
