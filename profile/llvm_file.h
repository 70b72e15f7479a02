// Reading LLVM's sample profiles, of any format, with LLVM's own reader.
#pragma once

#include <functional>

#include "io/bytes.h"
#include "symbolize/counts/source_profile.h"

namespace llvm::sampleprof {
class SampleProfileReader;
}

namespace etmprof {

void WithLlvmReader(Bytes profile,
                    const std::function<void(llvm::sampleprof::SampleProfileReader&)>& use);

// A name that the file has only as an MD5 hash is that number, in decimal.
SourceProfile ReadLlvmProfile(Bytes profile);

}  // namespace etmprof
