#pragma once

#include <string>

#include "io/bytes.h"
#include "profile/compiler_flags.h"

namespace etmprof {

// LLVM's text format has no field for this, so such a profile starts with a comment.
constexpr std::string_view kFlowSensitiveComment = "# flow-sensitive";

// Hashed names hide their mangling, so a profile of v0 names then has an empty record of this name.
constexpr std::string_view kRustV0Marker = "_R";

// Whether the function shows that its program was built with Rust's v0 mangling.
bool ShowsRustV0(std::string_view function);

// What the files that one build uses ask of it.
struct UsedProfiles {
  BuildFacts facts;
  ProfilePaths paths;

  // Recognises a file by its content. Throws if it is no profile, if `reader` cannot use it, or if
  // it cannot be used with those before it.
  void Add(const std::string& path, Bytes content, Compiler reader);
};

}  // namespace etmprof
