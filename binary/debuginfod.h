#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace etmprof {

enum class ServedFile { kExecutable, kDebugInfo };

// Whether DEBUGINFOD_URLS names a server.
bool WantsDebuginfod();
// Whether elfutils' client library is installed.
bool HasDebuginfod();

// The file in the client's cache, fetched if need be. Nothing if no server has it.
std::optional<std::filesystem::path> FetchFromDebuginfod(const std::string& build_id,
                                                         ServedFile file);

}  // namespace etmprof
