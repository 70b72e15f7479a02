#include "io/process_guard.h"

#include <llvm/Support/ErrorHandling.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <map>
#include <mutex>

#include "io/error.h"

namespace etmprof {
namespace {

struct Mappings {
  struct File {
    size_t size;
    std::filesystem::path path;
  };

  std::mutex mutex;  // Whoever holds it reads no mapped file, so the handler may wait for it.
  std::map<uintptr_t, File> by_start;
  size_t cuts = 0;
  std::array<char, 4096> last_cut{};
  struct sigaction action_before{};
};

Mappings& AllMappings() {
  static auto* const mappings = new Mappings;
  return *mappings;
}

bool ZeroRestOfFile(uintptr_t address) {
  Mappings& all = AllMappings();
  const std::scoped_lock lock(all.mutex);
  const auto after = all.by_start.upper_bound(address);
  if (after == all.by_start.begin()) return false;
  const auto& [start, file] = *std::prev(after);
  if (address - start >= file.size) return false;

  ++all.cuts;
  all.last_cut[file.path.native().copy(all.last_cut.data(), all.last_cut.size() - 1)] = '\0';
  const uintptr_t page = address - address % getpagesize();
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return mmap(reinterpret_cast<void*>(page), start + file.size - page, PROT_READ,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void OnBusError(int signal, siginfo_t* cause, void* context) {
  if (ZeroRestOfFile(reinterpret_cast<uintptr_t>(cause->si_addr))) return;
  const struct sigaction& before = AllMappings().action_before;
  if (before.sa_flags & SA_SIGINFO) return before.sa_sigaction(signal, cause, context);
  sigaction(SIGBUS, &before, nullptr);
  raise(SIGBUS);
}

// LLVM is built without exceptions, so what it holds is leaked.
void InstallHandlers() {
  struct sigaction action{};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, &AllMappings().action_before);
  llvm::install_fatal_error_handler([](void*, const char* reason, bool) {
    throw Fatal("LLVM gave up on a binary: {}. Leave it out with --binary", reason);
  });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
}

// While these are blocked, the write that raises one fails instead.
constexpr std::array kSignalsOfWrites = {SIGPIPE, SIGXFSZ};

sigset_t OnlySignal(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

}  // namespace

ProcessGuard::ProcessGuard() {
  static std::once_flag installed;
  std::call_once(installed, InstallHandlers);
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked_before_);
  for (const int signal : kSignalsOfWrites) {
    const sigset_t set = OnlySignal(signal);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
  }
  const std::scoped_lock lock(AllMappings().mutex);
  cuts_before_ = AllMappings().cuts;
}

ProcessGuard::~ProcessGuard() {
  for (const int signal : kSignalsOfWrites) {
    if (sigismember(&blocked_before_, signal)) continue;
    const sigset_t set = OnlySignal(signal);
    const timespec at_once{};
    sigtimedwait(&set, nullptr, &at_once);
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  }
}

void ProcessGuard::RequireNoFileWasCut() const {
  const std::scoped_lock lock(AllMappings().mutex);
  if (AllMappings().cuts == cuts_before_) return;
  throw Fatal(
      "{} was cut short, or its disk failed, while it was being read. Wait until it is whole, and "
      "run the command again",
      AllMappings().last_cut.data());
}

void WatchMapping(const void* start, size_t size, const std::filesystem::path& path) {
  const std::scoped_lock lock(AllMappings().mutex);
  AllMappings().by_start[reinterpret_cast<uintptr_t>(start)] = {size, path};
}

void ForgetMapping(const void* start) {
  const std::scoped_lock lock(AllMappings().mutex);
  AllMappings().by_start.erase(reinterpret_cast<uintptr_t>(start));
}

}  // namespace etmprof
