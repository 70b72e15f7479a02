#pragma once

#include <map>

#include "tests/tracegen/guest.h"

namespace tracegen {

using GuestBinaries = std::map<std::filesystem::path, GuestBinary>;

// Replays a flow file. The binaries that it names are added to `binaries` as it goes.
GuestProcess ReplayFlow(const std::filesystem::path& path, GuestBinaries& binaries);

}  // namespace tracegen
