#pragma once

#include "io/bytes.h"
#include "profile/compiler_flags.h"

namespace etmprof {

// LLVM's text format has no field for this, so such a profile starts with a comment.
constexpr std::string_view kFlowSensitiveComment = "# flow-sensitive";

// Recognises a profile by its content. Throws if it is none, or one that `reader` cannot use.
ProfileKinds KindsOfProfile(Bytes content, Compiler reader);

}  // namespace etmprof
