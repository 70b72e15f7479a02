// The client library brings an HTTP and TLS stack that takes longer to load than most runs take, so
// it is loaded only when there is a server to ask.
#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include <cstdlib>

namespace etmprof {
namespace {

void* Library() {
  static void* const library = dlopen("libdebuginfod.so.1", RTLD_NOW);
  return library;
}

template <class Function>
Function* Load(const char* name) {
  return reinterpret_cast<Function*>(dlsym(Library(), name));
}

}  // namespace

bool WantsDebuginfod() {
  const char* servers = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  return servers && *servers;
}

bool HasDebuginfod() { return Library() != nullptr; }

std::optional<std::filesystem::path> FetchFromDebuginfod(const std::string& build_id,
                                                         ServedFile file) {
  if (!WantsDebuginfod() || !HasDebuginfod()) return std::nullopt;
  debuginfod_client* client = Load<decltype(debuginfod_begin)>("debuginfod_begin")();
  if (!client) return std::nullopt;
  const auto find = Load<decltype(debuginfod_find_executable)>(
      file == ServedFile::kExecutable ? "debuginfod_find_executable" : "debuginfod_find_debuginfo");
  char* name = nullptr;
  const int descriptor =
      find(client, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &name);
  Load<decltype(debuginfod_end)>("debuginfod_end")(client);
  if (descriptor < 0) return std::nullopt;
  close(descriptor);
  const std::unique_ptr<char, void (*)(void*)> owned(name, std::free);
  return name;
}

}  // namespace etmprof
