#include "io/output_file.h"

#include <fcntl.h>
#include <llvm/ADT/StringExtras.h>
#include <unistd.h>

#include <cstring>
#include <optional>
#include <utility>

#include "io/output_set.h"

namespace etmprof {

namespace fs = std::filesystem;

namespace {

// Opened again, a redirected one would be written at another offset than its other writers use.
std::optional<int> DescriptorOf(const fs::path& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int number = 0;
  const bool is_numbered = path.parent_path() == "/dev/fd" || path.parent_path() == "/proc/self/fd";
  if (is_numbered && llvm::to_integer(path.filename().native(), number, 10)) return number;
  return std::nullopt;
}

bool WriteInPlace(const fs::path& path, std::string_view content) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool is_written = WriteAll(descriptor, content);
  return close(descriptor) == 0 && is_written;
}

}  // namespace

void RequireWritten(bool succeeded, const fs::path& path) {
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

bool IsStream(const fs::path& path) {
  std::error_code error;
  return DescriptorOf(path) || fs::is_other(fs::status(path, error));
}

void WriteOutput(const fs::path& path, std::string_view content) {
  if (const auto descriptor = DescriptorOf(path))
    return RequireWritten(WriteAll(*descriptor, content), path == "-" ? "standard output" : path);
  if (IsStream(path)) return RequireWritten(WriteInPlace(path, content), path);
  OutputSet file;
  file.Add(path, std::string(content));
  file.Commit();
}

void LinePrinter::operator()(std::string_view line) {
  ++lines_;
  held_.append(line).push_back('\n');
  if (held_.size() > 1 << 16) Flush();
}

void LinePrinter::Flush() { WriteOutput("-", std::exchange(held_, {})); }

}  // namespace etmprof
