// The flags for a build to be traced, and for one that uses profiles. compiler_flags.bzl has them.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "symbolize/code/compiler.h"

namespace etmprof {

// What decides a build's flags. A new kind of profile also needs recognising in profile_kinds.cc.
enum class BuildFact {
  kTraceable,  // It can be traced for the next profile: in clang, one of lines or one of probes.
  kLines,
  kProbes,
  kFlowSensitive,  // Discriminators tell apart the copies of a line.
  kUniqueNames,    // A static function's name has a hash of its source file's path.
  kRustV0Names,    // They have no dots, at the first of which LLVM would cut them.

  kLlvmProfile,
  kSymbolList,  // It lists what never ran, so its trace had no gaps.
  kGcovProfile,
  kClusters,  // Propeller's.
  kSymbolOrder,

  kLinkerRunsLlvm,  // It takes LLVM's options: the command has -flto, or links with LLVM's lld.
  kLinkerLacksLlvm,
};
using BuildFacts = std::set<BuildFact>;

// The files that a build uses. Each is empty unless the facts call for it.
struct ProfilePaths {
  std::string profile, clusters, order;
};

// Those of the build to be traced. `description` is the compiler's answer to --version.
BuildFacts FactsForTracing(std::string_view description);

// The words to compile and link with.
std::vector<std::string> FlagsFor(Compiler compiler, const BuildFacts& facts,
                                  const ProfilePaths& paths);

// How to build with a file, which is given as a word for a shell.
std::string CommandThatUses(std::string_view file);

}  // namespace etmprof
