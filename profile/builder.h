#pragma once

#include "profile/format.h"

namespace etmprof {

// The compiler that made most of the code that ran. Where no debug info was read, the one that the
// first binary's .comment section names, and failing that clang.
Compiler BuilderOf(std::span<const Subject> subjects);

}  // namespace etmprof
