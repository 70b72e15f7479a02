#include "io/output_file.h"

#include <fcntl.h>
#include <llvm/ADT/StringExtras.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <optional>
#include <random>
#include <utility>

namespace etmprof {
namespace fs = std::filesystem;
namespace {

void Require(bool succeeded, const fs::path& path) {
  if (succeeded) return;
  if (errno == EPIPE) throw ClosedPipe("{}: its reader closed it before the end", path.string());
  throw Error("{}: cannot be written: {}. Check that its folder exists, is writable and has room",
              path.string(), std::strerror(errno));
}

bool WriteAll(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(written);
  }
  return true;
}

bool WriteFile(const fs::path& path, int flags, std::string_view content) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) return false;
  const bool is_written =
      WriteAll(descriptor, content) && (!(flags & O_CREAT) || fdatasync(descriptor) == 0);
  return close(descriptor) == 0 && is_written;
}

// Opened again, a redirected one would be written at another offset than its other writers use.
std::optional<int> DescriptorOf(const fs::path& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int number = 0;
  const bool is_numbered = path.parent_path() == "/dev/fd" || path.parent_path() == "/proc/self/fd";
  if (is_numbered && llvm::to_integer(path.filename().native(), number, 10)) return number;
  return std::nullopt;
}

}  // namespace

OutputSet::OutputSet() {
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&endings, signal);
  pthread_sigmask(SIG_BLOCK, &endings, &signals_before_);
}

OutputSet::~OutputSet() {
  for (const auto& [draft, path] : drafts_) unlink(draft.c_str());
  pthread_sigmask(SIG_SETMASK, &signals_before_, nullptr);
}

void OutputSet::Add(const fs::path& path, std::string_view content) {
  // A symbolic link stays, and the file that it names is replaced.
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  errno = error.value();
  Require(!error, path);
  const std::string name = fmt::format(".etmprof-{:x}-{}", std::random_device()(), drafts_.size());
  drafts_.emplace_back(real.parent_path() / name, real);
  Require(WriteFile(drafts_.back().first, O_CREAT | O_EXCL, content), path);
}

void OutputSet::Commit() {
  for (; !drafts_.empty(); drafts_.pop_back()) {
    const auto& [draft, path] = drafts_.back();
    Require(rename(draft.c_str(), path.c_str()) == 0, path);
  }
}

bool IsStream(const fs::path& path) {
  std::error_code error;
  return DescriptorOf(path) || fs::is_other(fs::status(path, error));
}

void WriteOutput(const fs::path& path, std::string_view content) {
  if (const auto descriptor = DescriptorOf(path))
    return Require(WriteAll(*descriptor, content), path == "-" ? "standard output" : path);
  if (IsStream(path)) return Require(WriteFile(path, 0, content), path);
  OutputSet file;
  file.Add(path, content);
  file.Commit();
}

void LinePrinter::operator()(std::string_view line) {
  ++lines_;
  held_.append(line).push_back('\n');
  if (held_.size() > 1 << 16) Flush();
}

void LinePrinter::Flush() { WriteOutput("-", std::exchange(held_, {})); }

}  // namespace etmprof
