#include "binary/kernel/kernel_module.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>

#include "binary/symbols.h"

namespace etmprof {
namespace {

namespace elf = llvm::ELF;
using llvm::expectedToOptional;
using llvm::object::ELF64LEObjectFile;
using llvm::object::ELFSectionRef;

bool IsText(const ELFSectionRef& section) {
  constexpr uint64_t kFlags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
  return (section.getFlags() & kFlags) == kFlags;
}

llvm::StringRef NameOf(const ELFSectionRef& section) {
  return expectedToOptional(section.getName()).value_or("");
}

// The loader grows these from their one byte, and makes them text whatever their flags.
bool IsPlt(const ELFSectionRef& section) {
  return NameOf(section).ends_with(".plt") || NameOf(section).ends_with(".text.ftrace_trampoline");
}

// Of the field that holds a branch's distance in words: its lowest bit and its width.
std::optional<std::pair<int, int>> BranchField(uint64_t relocation) {
  switch (relocation) {
    case elf::R_AARCH64_CALL26:
    case elf::R_AARCH64_JUMP26: return {{0, 26}};
    case elf::R_AARCH64_CONDBR19: return {{5, 19}};
    case elf::R_AARCH64_TSTBR14: return {{5, 14}};
    default: return std::nullopt;
  }
}

// Nothing if the symbol is in another binary.
std::optional<uint64_t> TargetOf(const llvm::object::ELFRelocationRef& relocation) {
  const auto& object = *relocation.getObject();
  const auto symbol = relocation.getSymbol();
  if (symbol == object.symbol_end()) return std::nullopt;
  const auto section = expectedToOptional(symbol->getSection());
  const auto address = expectedToOptional(symbol->getAddress());
  if (!section || *section == object.section_end() || !(*section)->getAddress() || !address)
    return std::nullopt;
  return *address + expectedToOptional(relocation.getAddend()).value_or(0);
}

void RelocateBranches(const ELFSectionRef& relocations, const ELFSectionRef& text) {
  const llvm::StringRef code = expectedToOptional(text.getContents()).value_or("");
  for (const llvm::object::ELFRelocationRef relocation : relocations.relocations()) {
    const auto field = BranchField(relocation.getType());
    const uint64_t at = relocation.getOffset();
    if (!field || text.getType() != elf::SHT_PROGBITS || code.size() < 4 || at > code.size() - 4)
      continue;
    const auto [low, width] = *field;
    const uint32_t mask = ((1U << width) - 1) << low;
    const auto target = TargetOf(relocation);
    constexpr uint32_t kBranchFarAway = 0x15ffffff;
    uint32_t opcode = LoadUnaligned<uint32_t>(code.bytes_begin() + at);
    opcode = target ? (opcode & ~mask) | ((*target - text.getAddress() - at) >> 2 << low & mask)
                    : (width == 26 ? opcode & 0x80000000 : 0) | kBranchFarAway;
    std::memcpy(const_cast<char*>(code.data()) + at, &opcode, sizeof opcode);
  }
}

Reference ReferenceOf(const llvm::object::ELFRelocationRef& relocation) {
  if (const auto address = TargetOf(relocation)) return {.value = *address};
  const auto& object = *relocation.getObject();
  const auto symbol = relocation.getSymbol();
  const uint64_t addend = expectedToOptional(relocation.getAddend()).value_or(0);
  if (symbol == object.symbol_end()) return {.value = addend};
  const auto section = expectedToOptional(symbol->getSection());
  if (!section || *section == object.section_end())
    return {.import = expectedToOptional(symbol->getName()).value_or(""), .value = addend};
  return {.section = (*section)->getIndex(),
          .value = expectedToOptional(symbol->getValue()).value_or(0) + addend};
}

// Calls `visit` with each relocation of each section that `wants` takes, and that section.
void ForEachRelocation(const ElfFile& module, const auto& wants, const auto& visit) {
  if (!module.is_module()) return;
  for (const ELFSectionRef relocations : module.object().sections()) {
    const auto section = expectedToOptional(relocations.getRelocatedSection());
    if (relocations.getType() != elf::SHT_RELA || !section ||
        *section == module.object().section_end() || !wants(**section))
      continue;
    for (const llvm::object::ELFRelocationRef relocation : relocations.relocations())
      visit(relocation, **section);
  }
}

}  // namespace

SharedBytes LinkModule(Bytes file) {
  // LLVM reads the copy in place, so it sees each change at once.
  const auto copy = std::make_shared<std::string>(AsText(file));
  const auto object = expectedToOptional(ELF64LEObjectFile::create({*copy, ""}));
  if (!object) return {};

  uint64_t next = 0x1000;
  for (const ELFSectionRef section : object->sections()) {
    if (!IsText(section) || IsPlt(section)) continue;
    next = llvm::alignTo(next, 4);
    const_cast<ELF64LEObjectFile::Elf_Shdr*>(object->getSection(section.getRawDataRefImpl()))
        ->sh_addr = next;
    // The gap keeps a run from falling out of one section into another.
    next += section.getSize() + 4;
  }
  for (const ELFSectionRef section : object->sections()) {
    const auto text = expectedToOptional(section.getRelocatedSection());
    if (section.getType() == elf::SHT_RELA && text && *text != object->section_end() &&
        IsText(**text)) {
      RelocateBranches(section, **text);
    }
  }
  return {AsBytes(*copy), copy};
}

std::map<uint64_t, Reference> ReferencesIn(const ElfFile& module, std::string_view name) {
  std::map<uint64_t, Reference> references;
  ForEachRelocation(
      module,
      [&](const ELFSectionRef& section) { return NameOf(section) == llvm::StringRef(name); },
      [&](const auto& relocation, const auto&) {
        references[relocation.getOffset()] = ReferenceOf(relocation);
      });
  return references;
}

std::map<ElfAddress, std::string_view> ImportedCalls(const ElfFile& module) {
  std::map<ElfAddress, std::string_view> calls;
  ForEachRelocation(module, IsText, [&](const auto& relocation, const auto& text) {
    const std::string_view name =
        BranchField(relocation.getType()) ? ReferenceOf(relocation).import : "";
    if (!name.empty()) calls[{text.getAddress() + relocation.getOffset()}] = name;
  });
  return calls;
}

// The loader raises the section's alignment so that no other ADRP can be.
std::vector<ElfAddress> VeneerSites(const ElfFile& module) {
  constexpr uint64_t kEndOfPage = 0xff8;
  std::vector<ElfAddress> sites;
  ForEachRelocation(module, IsText, [&](const auto& relocation, const auto& text) {
    const bool is_adrp = relocation.getType() == elf::R_AARCH64_ADR_PREL_PG_HI21 ||
                         relocation.getType() == elf::R_AARCH64_ADR_PREL_PG_HI21_NC;
    if (is_adrp && (relocation.getOffset() & kEndOfPage) == kEndOfPage)
      sites.push_back({text.getAddress() + relocation.getOffset()});
  });
  return sites;
}

std::string_view ModuleInfo(const ElfFile& module, std::string_view key) {
  const auto info = module.FindSection(".modinfo");
  for (const llvm::StringRef entry : llvm::split(info ? AsText(info->bytes) : "", '\0')) {
    if (const auto [name, value] = entry.split('='); name == llvm::StringRef(key)) return value;
  }
  return {};
}

TextSection LargestText(const ElfFile& module) {
  TextSection largest;
  for (const ELFSectionRef section : module.object().sections()) {
    if (IsText(section) && !IsPlt(section) && !NameOf(section).starts_with(".init") &&
        section.getSize() > largest.size)
      largest = {NameOf(section), {section.getAddress()}, section.getSize()};
  }
  return largest;
}

// The loader places text sections in the order of their headers, each at its alignment. Those for
// initialisation go elsewhere, and are freed afterwards.
ModuleLayout::ModuleLayout(const ElfFile& module,
                           const std::map<std::string, uint64_t, std::less<>>& anchors) {
  const Symbols symbols(module);
  std::map<std::string_view, int> uses;
  for (const FunctionSymbol& symbol : symbols.functions()) ++uses[symbol.name];
  const auto anchor_of = [&](const ELFSectionRef& section) -> std::optional<uint64_t> {
    if (const auto named = anchors.find(std::string_view(NameOf(section))); named != anchors.end())
      return named->second;
    const ElfAddress start{section.getAddress()};
    const auto& functions = symbols.functions();
    for (auto symbol = std::ranges::lower_bound(functions, start, {}, &FunctionSymbol::address);
         symbol != functions.end() && symbol->address - start < section.getSize(); ++symbol) {
      const auto anchor = anchors.find(symbol->name);
      if (anchor != anchors.end() && uses[symbol->name] == 1)
        return anchor->second - (symbol->address - start);
    }
    return std::nullopt;
  };

  std::optional<uint64_t> next = 0;
  for (const ELFSectionRef section : module.object().sections()) {
    if (NameOf(section).starts_with(".init")) continue;
    if (IsPlt(section)) next.reset();
    if (!IsText(section) || IsPlt(section)) continue;
    const auto anchor = anchor_of(section);
    if (anchor) {
      next = anchor;
    } else if (next) {
      next = llvm::alignTo(*next, std::max<uint64_t>(1, section.getAlignment().value()));
    } else {
      is_complete_ = is_complete_ && section.getSize() == 0;
      continue;
    }
    // A kernel that cannot unload modules frees their exit code too, and may have the PLT there.
    if (anchor || !NameOf(section).starts_with(".exit"))
      sections_.insert(anchor ? sections_.begin() : sections_.end(),
                       {*next, section.getSize(), {section.getAddress()}});
    *next += section.getSize();
  }
}

std::optional<ElfAddress> ModuleLayout::AddressAt(uint64_t offset) const {
  for (const Placed& section : sections_) {
    if (offset - section.offset < section.size) return section.address + (offset - section.offset);
  }
  return std::nullopt;
}

}  // namespace etmprof
