#include "binary/stubs.h"

#include <absl/container/flat_hash_set.h>
#include <llvm/Object/ELFObjectFile.h>

#include "binary/instruction.h"
#include "binary/kernel/kernel_module.h"
#include "binary/llvm_target.h"

namespace etmprof {

namespace {

constexpr uint64_t kLongestStub = 32;
constexpr uint32_t kBtiC = 0xd503245f;

// lld's names, GNU ld's and mold's. gold gives none.
bool IsThunkName(std::string_view name) {
  return name.ends_with("$thunk") || (name.starts_with("__") && (name.find("Thunk_") != name.npos ||
                                                                 name.ends_with("_veneer")));
}

}  // namespace

Stubs::Stubs(const ElfFile& code, const Symbols& symbols)
    : symbols_(symbols),
      a64_code_(code.machine() == Machine::kAarch64 ? code.CodeByAddress() : Code()),
      imported_calls_(ImportedCalls(code)) {
  ReadPlt(code);
  ReadSymbols();
  NameImports();
  std::ranges::stable_sort(named_, {}, &FunctionSymbol::address);
}

void Stubs::ReadPlt(const ElfFile& code) {
  for (const char* name : {".plt", ".iplt", ".plt.got"}) {
    if (const auto table = code.FindSection(name))
      tables_.emplace_back(table->address, table->bytes.size());
  }
  if (tables_.empty() || code.machine() == Machine::kOther) return;
  const auto& object = llvm::cast<llvm::object::ELFObjectFileBase>(code.object());
  const LlvmTarget target(LlvmTarget::SetOf(code, false));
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

void Stubs::ReadSymbols() {
  // CFI renames a function to NAME.cfi and gives its name to the jump table's entry, or leaves it
  // and calls the entry NAME.cfi_jt.
  absl::flat_hash_set<std::string_view> renamed;
  for (const FunctionSymbol& symbol : symbols_.functions()) {
    if (symbol.Parsed().Has("cfi") || symbol.Parsed().Has("cfi_jt"))
      renamed.insert(symbol.SourceName());
  }
  for (const FunctionSymbol& symbol : symbols_.functions()) {
    if (IsInPlt(symbol.address)) {  // mold names them, and LLVM cannot read all of its tables.
      if (const size_t mark = symbol.name.rfind("$plt"); mark != std::string_view::npos)
        imports_.try_emplace(symbol.address, symbol.name.substr(0, mark));
      continue;
    }
    const bool is_cfi_entry =
        symbol.name.ends_with(".cfi_jt") ||
        (renamed.contains(symbol.SourceName()) && !symbol.Parsed().Has("cfi") && symbol.size <= 8);
    const bool is_alias = !named_.empty() && named_.back().address == symbol.address;
    if ((!IsThunkName(symbol.name) && !is_cfi_entry) || is_alias) continue;
    const uint64_t size = symbols_.EndOf(symbol) - symbol.address;
    named_.emplace_back(symbol).size = size ? std::min(size, kLongestStub) : kLongestStub;
  }
}

void Stubs::NameImports() {
  for (const auto& [start, size] : tables_) {
    const auto last = imports_.lower_bound(start + size);
    for (auto entry = imports_.lower_bound(start); entry != last; ++entry) {
      const ElfAddress end = std::next(entry) == last ? start + size : std::next(entry)->first;
      named_.push_back({entry->first, std::min(end - entry->first, kLongestStub),
                        names_.emplace_back(std::string(entry->second) + "@plt")});
    }
  }
}

bool Stubs::IsInPlt(ElfAddress address) const {
  return std::ranges::any_of(
      tables_, [&](const auto& table) { return address - table.first < table.second; });
}

bool Stubs::Contains(ElfAddress address) const {
  if (IsInPlt(address)) return true;
  const auto after = std::ranges::upper_bound(named_, address, {}, &FunctionSymbol::address);
  if (after != named_.begin() && address < after[-1].end()) return true;
  const FunctionSymbol* function = symbols_.AtOrBefore(address);
  const bool is_in_function =
      function && (address < function->end() || address == function->address);
  return !is_in_function && LooksLikeThunk(address);
}

// The ABI lets a thunk use x16 and x17 alone.
bool Stubs::LooksLikeThunk(ElfAddress address) const {
  const Bytes code = a64_code_.From(address.value);
  for (size_t at = 0; at + 4 <= std::min(code.size(), kLongestStub); at += 4) {
    const auto op = LoadUnaligned<uint32_t>(&code[at]);
    if ((op & 0xfc000000) == 0x14000000 || (op & 0xffffffdf) == 0xd61f0200) return true;  // B, BR
    if (op != kBtiC && (MayMakeAtom(op) || (op & 0x1e) != 16)) break;
  }
  return false;
}

ElfAddress Stubs::PastLandingPad(ElfAddress address) const {
  const Bytes code = a64_code_.From(address.value);
  const bool is_pad = code.size() >= 4 && LoadUnaligned<uint32_t>(code.data()) == kBtiC &&
                      !symbols_.At(address + 4).empty() && Contains(address);
  return is_pad ? address + 4 : address;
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
