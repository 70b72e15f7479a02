// Chooses the calls that a context-sensitive profile asks the compiler to inline.
//
// A context is of use to the compiler only where it inlines, and then the copy gets its own counts.
// A profile that says where to inline is smaller than one with every context, and gives faster
// code: it is chosen knowing the whole program, and the size of its machine code.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "symbolize/execution.h"

namespace etmprof {

// A function's counts, where it is inlined at one call.
struct InlinedCopy {
  // The call, and the entry of the function.
  using Key = std::pair<ElfAddress, ElfAddress>;

  Section counts;  // Its ranges, and the calls that it still makes.
  uint64_t entries = 0;
  std::map<Key, InlinedCopy> inlined;
};

struct PreInlined {
  Section rest;  // All that is in no copy.
  std::map<InlinedCopy::Key, InlinedCopy> inlined;
};

// `can_inline` says whether the compiler could, in the function that starts at `outermost`.
using CanInline = std::function<bool(ElfAddress outermost, const InlinedCopy::Key& call)>;
PreInlined PreInline(const Section& section, const Execution& execution,
                     const CanInline& can_inline);

}  // namespace etmprof
