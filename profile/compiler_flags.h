// The flags for a build to be traced, and for one that uses a profile. `etmprof flags` and every
// hint come from the one table in compiler_flags.cc.
#pragma once

#include <set>
#include <string>

#include "symbolize/compiler.h"

namespace etmprof {

// A profile may be of several kinds at once. A new kind needs its rows in the table, and to be
// recognised by its writer and in profile_kinds.cc.
enum class ProfileKind {
  kLines,
  kProbes,
  kFlowSensitive,  // Its discriminators tell apart the copies of a line.
  kUniqueNames,    // A static function's name has a hash of its source file's path.
  kGcov,
  kPropeller,
  kSymbolOrder,
};
using ProfileKinds = std::set<ProfileKind>;

inline constexpr int kFirstClangThatKeepsMergedLines = 21;

// All three give one line for a shell, to compile and link with. `file` is a word for a shell.
std::string FlagsForTracing(Compiler compiler);
// Empty if this compiler cannot use such a profile.
std::string FlagsForUsing(Compiler compiler, const ProfileKinds& kinds, std::string_view file);
// The same, after the compiler's name.
std::string CommandForUsing(Compiler compiler, const ProfileKinds& kinds, std::string_view file);

}  // namespace etmprof
