#include "binary/llvm_target.h"

#include <llvm-c/Target.h>

#include <array>
#include <mutex>

namespace etmprof {

namespace {

struct Names {
  const char* triple;
  const char* features;
};
constexpr auto kNames = std::to_array<Names>({{"aarch64", "+all"},
                                              {"armv8a", ""},
                                              {"thumbv8a", ""},
                                              {"thumbv8.1m.main", "+mve.fp,+pacbti,+8msecext"}});

}  // namespace

LlvmTarget::Set LlvmTarget::SetOf(const ElfFile& file, bool is_thumb) {
  if (file.machine() == Machine::kAarch64) return kA64;
  return file.IsMProfile() ? kT32ForMProfile : is_thumb ? kT32 : kA32;
}

LlvmTarget::LlvmTarget(Set set) : triple(kNames[set].triple) {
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
  subtarget.reset(target->createMCSubtargetInfo(name(), "", kNames[set].features));
}

}  // namespace etmprof
