#include "profile/format.h"

namespace etmprof {

std::span<const Format> Formats() {
  using enum Format::Needs;
  constexpr std::string_view kClang = "clang -fdebug-info-for-profiling -fprofile-sample-use={}";
  static constexpr auto kFormats = std::to_array<Format>({
      {"llvm", ".afdo", kDebugInfo, WriteLlvmBinary, kClang,
       "make LLVM=1 CLANG_AUTOFDO_PROFILE={}"},
      {"llvm-text", ".prof", kDebugInfo, WriteLlvmText, kClang},
      {"autofdo", ".txt", kAddresses, WriteAutoFdo,
       "create_llvm_prof --profiler=text --profile={} --binary=BINARY --out=PROFILE"},
  });
  return kFormats;
}

}  // namespace etmprof
