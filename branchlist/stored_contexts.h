#pragma once

#include <string>

#include "branchlist/contexts.h"

namespace etmprof {

namespace proto {
class Contexts;
}

void StoreContexts(const Contexts& contexts, proto::Contexts& out);
// Throws if they are damaged.
Contexts LoadContexts(const proto::Contexts& in);

// A line for each node and each row, as `dump` prints them.
std::string ContextsText(const Contexts& contexts);

}  // namespace etmprof
