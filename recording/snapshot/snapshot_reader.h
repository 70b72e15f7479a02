#pragma once

#include <filesystem>

#include "recording/recording.h"

namespace etmprof {

inline constexpr const char* kSnapshotMainFile = "snapshot.ini";
bool IsSnapshot(const std::filesystem::path& folder);

// Reads an Arm trace snapshot: .ini files that describe cores, trace units, trace buffers and
// memory images. A core's images together are one binary, with raw addresses.
void ReadSnapshot(const std::filesystem::path& folder, Recording& recording);

}  // namespace etmprof
