#pragma once

#include "symbolize/code/execution.h"

namespace etmprof {

// For a binary that BOLT rewrote: the one that it was made from. Throws, with the next step, if
// that is not at hand or the counts cannot be taken back to it.
const Binary& FindBinaryBeforeBolt(const Binary& rewritten, BinaryFinder& finder);

struct TranslatedCounts {
  Section section;          // At the original's file offsets.
  double untranslated = 0;  // The share of what ran that is in functions which the original lacks.
};

// What the original would have run. Throws if the table does not tell.
TranslatedCounts CountsBeforeBolt(const Execution& rewritten, const Binary& original);

}  // namespace etmprof
