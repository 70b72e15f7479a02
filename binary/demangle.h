#pragma once

#include <string>
#include <string_view>

namespace etmprof {

// A C++ or Rust symbol as people read it. Any other is returned as it is.
std::string Demangled(std::string_view symbol);
// A demangled name without tags such as [abi:cxx11], which its source does not show.
std::string WithoutAbiTags(std::string name);
// A C++ function's name with no return type, ABI tags or parameters. Empty for any other symbol.
std::string WithoutSignature(std::string_view symbol);

}  // namespace etmprof
