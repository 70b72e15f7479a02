#pragma once

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>

#include "binary/elf_file.h"

namespace etmprof {

// LLVM's description of an instruction set, with every extension that has branches.
struct LlvmTarget {
  enum Set { kA64, kA32, kT32, kT32ForMProfile };
  static Set SetOf(const ElfFile& file, bool is_thumb);

  explicit LlvmTarget(Set set);

  // How LLVM's factories name a target changed in version 22.
  auto name() const {
#if LLVM_VERSION_MAJOR >= 22
    return triple;
#else
    return triple.str();
#endif
  }

  llvm::Triple triple;
  const llvm::Target* target;
  std::unique_ptr<const llvm::MCSubtargetInfo> subtarget;
};

struct LlvmDecoder : LlvmTarget {
  using LlvmTarget::LlvmTarget;

  llvm::MCTargetOptions options;
  std::unique_ptr<llvm::MCRegisterInfo> registers{target->createMCRegInfo(name())};
  std::unique_ptr<llvm::MCAsmInfo> syntax{target->createMCAsmInfo(*registers, name(), options)};
  std::unique_ptr<llvm::MCInstrInfo> instructions{target->createMCInstrInfo()};
  llvm::MCContext context{triple, syntax.get(), registers.get(), subtarget.get()};
  std::unique_ptr<llvm::MCDisassembler> decoder{target->createMCDisassembler(*subtarget, context)};
};

}  // namespace etmprof
