#include "binary/unwind_table.h"

#include <llvm/DebugInfo/DWARF/DWARFDataExtractor.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugFrame.h>

#include <algorithm>

namespace etmprof {
namespace {

namespace dwarf = llvm::dwarf;

llvm::DWARFDataExtractor ExtractorOf(const ElfFile::NamedSection& section, uint8_t pointer_size) {
  return {llvm::StringRef(AsText(section.bytes)), true, pointer_size};
}

bool HasNoReturnAddress(const dwarf::FDE& entry) {
  const dwarf::CIE* common = entry.getLinkedCIE();
  return common && std::ranges::any_of(entry.cfis(), [&](const auto& instruction) {
           return instruction.Opcode == dwarf::DW_CFA_undefined &&
                  instruction.Ops[0] == common->getReturnAddressRegister();
         });
}

}  // namespace

UnwindTable::UnwindTable(const ElfFile& file)
    : pointer_size_(file.machine() == Machine::kArm ? 4 : 8),
      handlers_(file.FindSection(".gcc_except_table")) {
  const auto section = file.FindSection(".eh_frame");
  if (!section || file.is_module()) return;
  llvm::DWARFDebugFrame table(pointer_size_ == 4 ? llvm::Triple::arm : llvm::Triple::aarch64,
                              /*IsEH=*/true, section->address.value);
  llvm::consumeError(table.parse(ExtractorOf(*section, pointer_size_)));
  for (const dwarf::FrameEntry& any : table.entries()) {
    const auto* entry = llvm::dyn_cast<dwarf::FDE>(&any);
    if (!entry) continue;
    const ElfAddress first{entry->getInitialLocation()};
    const auto handlers = entry->getLSDAAddress();
    functions_.push_back({first, first + entry->getAddressRange(),
                          handlers ? std::optional(ElfAddress{*handlers}) : std::nullopt,
                          HasNoReturnAddress(*entry)});
  }
  std::ranges::sort(functions_, {}, &Function::first);
}

const UnwindTable::Function* UnwindTable::At(ElfAddress address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::first);
  return after != functions_.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

// The table of call sites in the Itanium ABI's language-specific data, for which LLVM has no
// reader.
std::vector<UnwindTable::Handler> UnwindTable::HandlersAround(ElfAddress address) const {
  const Function* function = At(address);
  if (!function || !function->handlers || !handlers_) return {};
  const llvm::DWARFDataExtractor data = ExtractorOf(*handlers_, pointer_size_);
  uint64_t at = *function->handlers - handlers_->address;
  const auto pointer = [&](uint8_t encoding) {
    return data.getEncodedPointer(&at, encoding, handlers_->address.value + at);
  };
  const ElfAddress pads{pointer(data.getU8(&at)).value_or(function->first.value)};
  if (data.getU8(&at) != dwarf::DW_EH_PE_omit) data.getULEB128(&at);  // The table of types.
  const uint8_t encoding = data.getU8(&at);
  const uint64_t size = data.getULEB128(&at), end = at + size;
  std::vector<Handler> handlers;
  for (uint64_t before = 0; at < end && std::exchange(before, at) != at;) {
    const ElfAddress first = function->first + pointer(encoding).value_or(0);
    const uint64_t length = pointer(encoding).value_or(0), pad = pointer(encoding).value_or(0);
    data.getULEB128(&at);  // The action.
    if (pad) handlers.push_back({first, first + length, pads + pad});
  }
  return handlers;
}

std::optional<ElfAddress> UnwindTable::LandingPadFor(ElfAddress call) const {
  for (const Handler& handler : HandlersAround(call)) {
    if (handler.first <= call && call < handler.end) return handler.landing_pad;
  }
  return std::nullopt;
}

bool UnwindTable::IsLandingPad(ElfAddress address) const {
  return std::ranges::any_of(HandlersAround(address), [&](const Handler& handler) {
    return handler.landing_pad == address;
  });
}

}  // namespace etmprof
