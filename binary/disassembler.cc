#include "binary/disassembler.h"

#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>

#include "binary/llvm_target.h"

namespace etmprof {

struct Disassembler::Parts : LlvmDecoder {
  using LlvmDecoder::LlvmDecoder;

  std::unique_ptr<llvm::MCInstPrinter> printer{
      target->createMCInstPrinter(triple, 0, *syntax, *instructions, *registers)};
};

Disassembler::Disassembler(const ElfFile& file, bool is_thumb)
    : parts_(std::make_unique<Parts>(LlvmTarget::SetOf(file, is_thumb))) {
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
