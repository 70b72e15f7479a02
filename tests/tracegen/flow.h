#pragma once

#include <map>

#include "tests/tracegen/guest.h"

namespace tracegen {

using GuestBinaries = std::map<std::filesystem::path, GuestBinary>;

using Loader = GuestBinary(const std::filesystem::path&);

// Replays a flow file. The binaries that it names are added to `binaries` as it goes.
GuestProcess ReplayFlow(const std::filesystem::path& path, GuestBinaries& binaries,
                        Loader* load = GuestBinary::Load);

}  // namespace tracegen
