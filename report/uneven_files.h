// Binaries that one side of a comparison knows less of. What only the other can see is no change.

#pragma once

#include <array>
#include <map>
#include <string>

#include "report/comparison.h"

namespace etmprof {

struct UnevenFile {
  // From least to most.
  enum class Knowledge { kNoCounts, kNoNames, kExportedNames, kAllNames };

  int poorer_side;
  Knowledge knowledge;  // That side's.

  // "The new side's libc.so.6 was not found"
  std::string Problem(std::string_view name) const;
  // ", so …"
  const char* Consequence() const;
};
using UnevenFiles = std::map<std::string, UnevenFile>;  // By file name.

UnevenFiles UnevenFilesOf(const std::array<Comparison::Side, 2>& sides);

// Whether the other side has no counts for it. Were it in this side's total, all else would seem
// to have shrunk.
bool IsLeftOut(const ExaminedBinary& binary, const UnevenFiles& uneven);

}  // namespace etmprof
