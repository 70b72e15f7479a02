// With a return stack, the trace leaves out the address of each return that the stack predicts. So
// the atoms between two addresses are several paths, and only the code tells where each ends. ETMv4
// Architecture Specification, "Use of the return stack".

#pragma once

#include <functional>
#include <span>

#include "etm/engines/paths/path_sink.h"

namespace etmprof {

// An ETE packet that names a branch which was taken. Only the code can turn it into atoms.
struct SourceAddress {
  uint32_t atom;  // The index of the one that stands for it.
  RuntimeAddress address;
};

// Gives the sink the parts of `traced` up to each predicted return, and leaves it the last part,
// which is to have that ending. False if the stack cannot be followed, which loses the rest.
bool SplitAtImpliedReturns(TracedPath& traced, Ending ending,
                           std::span<const SourceAddress> sources,
                           const std::function<Owner(RuntimeAddress)>& owner_of, PathSink& sink);

}  // namespace etmprof
