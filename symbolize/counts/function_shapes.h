// Whether a function is the same in two builds, or in a profile and a build.
//
// With pseudo-probes that is exact: clang compares a checksum of the control flow. Lines have no
// checksum, and two optimised builds of one source do not even keep the same lines. But optimising
// only drops things, and never moves one to another line of its function, as an edit does. So a
// function has changed if what stands on its lines has moved, or if little of it is left.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "symbolize/counts/source_profile.h"
#include "symbolize/dwarf/debug_files.h"

namespace etmprof {

struct FunctionShape {
  // Something that stands on a line, in any copy of the function.
  struct Anchor {
    enum class Kind : uint8_t { kCode, kColumn, kCall };

    int64_t line_offset;
    Kind kind;
    uint64_t value;  // The column, which only a binary knows, or a hash of the callee's name.

    auto operator<=>(const Anchor&) const = default;
  };

  uint64_t checksum = 0;  // 0 without probes.
  std::set<Anchor> anchors;

  bool IsSameAs(const FunctionShape& other) const;
};

// By the name that a profile has.
using FunctionShapes = std::map<std::string, FunctionShape>;

// Of every function of a binary, inlined or not.
FunctionShapes ShapesOfProbes(const Binary& binary);
FunctionShapes ShapesOfLines(const Binary& binary, const DebugFiles& files);

FunctionShapes ShapesIn(const SourceProfile& profile);

// A static function's unique name has a hash of its source file's path. For the functions of `from`
// whose names differ only in that from those of `to`, this gives the name in `to`.
std::map<std::string, std::string> MatchUniqueNames(const FunctionShapes& from,
                                                    const FunctionShapes& to);

}  // namespace etmprof
