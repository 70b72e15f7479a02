#pragma once

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

#include "binary/elf_file.h"

namespace etmprof {

// LLVM's description of the instruction set of an AArch64 or Arm file, with every extension.
struct LlvmTarget {
  LlvmTarget(Machine machine, bool is_thumb);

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

}  // namespace etmprof
