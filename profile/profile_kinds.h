#pragma once

#include "io/bytes.h"
#include "profile/compiler_flags.h"

namespace etmprof {

// Recognises a profile by its content. Throws if it is none, or one that `reader` cannot use.
ProfileKinds KindsOfProfile(Bytes content, Compiler reader);

}  // namespace etmprof
