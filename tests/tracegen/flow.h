#pragma once

#include <map>

#include "tests/tracegen/call_stack.h"

namespace tracegen {

using GuestBinaries = std::map<std::filesystem::path, GuestBinary>;

using Loader = GuestBinary(const std::filesystem::path&);

// Replays a flow file. The binaries that it names are added to `binaries` as it goes. With
// `frames`, each block has its caller, and the flow must have registers.
GuestProcess ReplayFlow(const std::filesystem::path& path, GuestBinaries& binaries,
                        Frames* frames = nullptr, Loader* load = GuestBinary::Load);

}  // namespace tracegen
