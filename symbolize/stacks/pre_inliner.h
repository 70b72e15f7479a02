// Chooses the calls that a context-sensitive profile asks the compiler to inline.
//
// A context is of use to the compiler only where it inlines, and then the copy gets its own counts.
// A profile that says where to inline is smaller than one with every context, and gives faster
// code: it is chosen knowing the whole program, and the size of its machine code.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "symbolize/code/execution.h"

namespace etmprof {

// A function's counts, where it is inlined at one call.
struct InlinedCopy {
  // The call, and the entry of the function.
  using Key = std::pair<ElfAddress, ElfAddress>;

  Section counts;  // Its ranges and its calls.
  std::map<Key, InlinedCopy> inlined;
};

using InlinedCopies = std::map<InlinedCopy::Key, InlinedCopy>;

// The copies in each function's own code. `can_inline` says whether the compiler could make one in
// the function that starts at `outermost`.
using CanInline = std::function<bool(ElfAddress outermost, const InlinedCopy::Key& call)>;
InlinedCopies PreInline(const Section& section, const Execution& execution,
                        const CanInline& can_inline);

}  // namespace etmprof
