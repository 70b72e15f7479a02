#include "io/file_id.h"

#include <sys/stat.h>
#include <unistd.h>

namespace etmprof {

namespace fs = std::filesystem;

std::optional<FileId> FileId::Of(const fs::path& path) {
  struct stat status{};
  const int result = path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status);
  if (result != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

fs::path RealPath(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path real = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks && fs::is_symlink(real, error); ++links)
    real = real.parent_path() / fs::read_symlink(real, error);
  const fs::path canonical = fs::weakly_canonical(real, error);
  return error ? real : canonical;
}

}  // namespace etmprof
