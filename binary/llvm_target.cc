#include "binary/llvm_target.h"

#include <llvm-c/Target.h>

#include <mutex>

namespace etmprof {

LlvmTarget::LlvmTarget(Machine machine, bool is_thumb)
    : triple(machine == Machine::kAarch64 ? "aarch64"
             : is_thumb                   ? "thumbv8a"
                                          : "armv8a") {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64Disassembler();
    LLVMInitializeARMTargetInfo();
    LLVMInitializeARMTargetMC();
    LLVMInitializeARMDisassembler();
  });
  std::string unused;
  target = llvm::TargetRegistry::lookupTarget(name(), unused);
  subtarget.reset(target->createMCSubtargetInfo(name(), "", triple.isAArch64() ? "+all" : ""));
}

}  // namespace etmprof
