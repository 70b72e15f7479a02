#include "binary/disassembler.h"

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCTargetOptions.h>

#include "binary/llvm_target.h"

namespace etmprof {

struct Disassembler::Parts : LlvmTarget {
  using LlvmTarget::LlvmTarget;

  llvm::MCTargetOptions options;
  std::unique_ptr<llvm::MCRegisterInfo> registers{target->createMCRegInfo(name())};
  std::unique_ptr<llvm::MCAsmInfo> syntax{target->createMCAsmInfo(*registers, name(), options)};
  std::unique_ptr<llvm::MCInstrInfo> instructions{target->createMCInstrInfo()};
  llvm::MCContext context{triple, syntax.get(), registers.get(), subtarget.get()};
  std::unique_ptr<llvm::MCDisassembler> decoder{target->createMCDisassembler(*subtarget, context)};
  std::unique_ptr<llvm::MCInstPrinter> printer{
      target->createMCInstPrinter(triple, 0, *syntax, *instructions, *registers)};
};

Disassembler::Disassembler(Machine machine, bool is_thumb)
    : parts_(std::make_unique<Parts>(machine, is_thumb)) {
  parts_->printer->setPrintBranchImmAsAddress(true);
}

Disassembler::~Disassembler() = default;

std::string Disassembler::Text(Bytes bytes, ElfAddress address) const {
  llvm::MCInst instruction;
  uint64_t size = 0;
  if (!parts_->decoder->getInstruction(instruction, size, {bytes.data(), bytes.size()},
                                       address.value, llvm::nulls()))
    return "(unknown)";
  std::string text;
  llvm::raw_string_ostream stream(text);
  parts_->printer->printInst(&instruction, address.value, "", *parts_->subtarget, stream);
  std::ranges::replace(text, '\t', ' ');
  return llvm::StringRef(text).trim().str();
}

}  // namespace etmprof
