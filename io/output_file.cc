#include "io/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>
#include <utility>

#include "io/error.h"

namespace etmprof {
namespace fs = std::filesystem;
namespace {

// These return 0 or an errno value.

int WriteAll(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) content.remove_prefix(written);
  }
  return 0;
}

int WriteFile(const fs::path& path, int flags, std::string_view content) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) return errno;
  int error = WriteAll(descriptor, content);
  if (!error && (flags & O_CREAT) && fdatasync(descriptor) != 0) error = errno;
  if (close(descriptor) != 0 && !error) error = errno;
  return error;
}

int Replace(const fs::path& path, std::string_view content) {
  const fs::path draft = path.parent_path() / fmt::format(".etmprof-{:x}", std::random_device()());
  int error = WriteFile(draft, O_CREAT | O_EXCL, content);
  if (!error && rename(draft.c_str(), path.c_str()) != 0) error = errno;
  if (error) unlink(draft.c_str());
  return error;
}

int Write(const fs::path& path, std::string_view content) {
  if (path == "-") return WriteAll(STDOUT_FILENO, content);
  if (IsStream(path)) return WriteFile(path, 0, content);
  std::error_code error;
  // A symbolic link stays, and the file that it names is replaced.
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? error.value() : Replace(real, content);
}

}  // namespace

bool IsStream(const fs::path& path) {
  std::error_code error;
  return path == "-" || fs::is_other(fs::status(path, error));
}

void LinePrinter::operator()(std::string_view line) {
  held_.append(line).push_back('\n');
  if (held_.size() > 1 << 16) Flush();
}

void LinePrinter::Flush() { WriteOutput("-", std::exchange(held_, {})); }

void WriteOutput(const fs::path& path, std::string_view content) {
  if (const int error = Write(path, content)) {
    throw Error("{}: cannot be written: {}. Check that its folder exists, is writable and has room",
                path.string(), std::strerror(error));
  }
}

}  // namespace etmprof
