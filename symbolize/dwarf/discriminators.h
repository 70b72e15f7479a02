#pragma once

#include <llvm/Support/Discriminator.h>

#include <algorithm>

#include "binary/finder.h"
#include "binary/symbols.h"

namespace etmprof {

inline bool HasFlowSensitiveDiscriminators(const Binary& binary) {
  return FindSymbol(binary.fullest(), "__llvm_fs_discriminator__").has_value();
}

// How many turns of the source's loop one turn of an unrolled or vectorised loop stands for. clang
// packs that into discriminators that are not flow-sensitive, unless they name a pseudo-probe.
inline uint32_t DuplicationFactorIn(uint32_t discriminator) {
  if (constexpr uint32_t kProbe = 7; (discriminator & kProbe) == kProbe) return 1;
  return std::max(1U,
                  getUnsignedFromPrefixEncoding(getNextComponentInDiscriminator(discriminator)));
}

}  // namespace etmprof
