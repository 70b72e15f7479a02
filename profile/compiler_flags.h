// The flags for a build to be traced, and for one that uses a profile. `etmprof flags` and every
// hint take them from the one table in compiler_flags.cc.
#pragma once

#include <set>
#include <string>

#include "symbolize/compiler.h"

namespace etmprof {

// A profile may be of several kinds at once. A new kind needs its rows in the table, and to be
// recognised by its writer and in profile_kinds.cc.
enum class ProfileKind {
  kNone,  // No profile yet: the build to be traced. It is also for lines or for probes.
  kForLines,
  kForProbes,
  kLlvm,  // Any sample profile. It is also of lines or of probes.
  kLines,
  kProbes,
  kFlowSensitive,  // Its discriminators tell apart the copies of a line.
  kUniqueNames,    // A static function's name has a hash of its source file's path.
  kGcov,
  kPropeller,
  kSymbolOrder,
};
using ProfileKinds = std::set<ProfileKind>;

// Those of the build to be traced. `description` is the compiler's answer to --version.
ProfileKinds KindsForTracing(std::string_view description);

// One line for a shell, to compile and link with. Empty if this compiler cannot use such a profile.
// `file` is the profile, as a word for a shell.
std::string FlagsFor(Compiler compiler, const ProfileKinds& kinds, std::string_view file = "");
// The same, after the compiler's name.
std::string CommandFor(Compiler compiler, const ProfileKinds& kinds, std::string_view file);

}  // namespace etmprof
