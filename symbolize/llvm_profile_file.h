#pragma once

#include <functional>

#include "io/bytes.h"

namespace llvm::sampleprof {
class SampleProfileReader;
}

namespace etmprof {

// Reads an LLVM sample profile of any format with LLVM's own reader, and lends that to `use`.
void ReadLlvmProfile(Bytes profile,
                     const std::function<void(llvm::sampleprof::SampleProfileReader&)>& use);

}  // namespace etmprof
