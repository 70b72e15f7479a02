#include "store/store_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "io/digest.h"
#include "io/file_id.h"
#include "io/output_file.h"

namespace etmprof {
namespace {

// Each name has one byte of the lock file, and the folder has them all.
bool Lock(int descriptor, int command, const std::filesystem::path& name = {}) {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (!name.empty()) {
    range.l_start = Digest::Of({AsBytes(name.native())}).words[0] % INT32_MAX;
    range.l_len = 1;
  }
  while (fcntl(descriptor, command, &range) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace

StoreLock::StoreLock(const std::filesystem::path& folder, const std::filesystem::path& name,
                     const std::function<void()>& on_wait)
    : path_(folder / ".etmprof-lock") {
  for (bool has_waited = false;; close(descriptor_)) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    RequireWritten(descriptor_ >= 0, folder / name);
    struct stat status{};
    fstat(descriptor_, &status);
    // Whoever may write the folder must be able to wait, whatever our umask.
    if (status.st_nlink == 1) fchmod(descriptor_, 0666);

    bool is_held = Lock(descriptor_, F_OFD_SETLK, name);
    if (!is_held && (errno == EAGAIN || errno == EACCES)) {
      if (!std::exchange(has_waited, true)) on_wait();
      is_held = Lock(descriptor_, F_OFD_SETLKW, name);
    }
    if (!is_held) {
      const std::string cause = std::strerror(errno);
      close(descriptor_);
      throw Error("{}: cannot be locked: {}. Keep it on a file system that has locks",
                  (folder / name).string(), cause);
    }
    // The last holder may have removed the file while we waited.
    if (FileId::Of(path_) == FileId{status.st_dev, status.st_ino}) return;
  }
}

StoreLock::~StoreLock() {
  if (Lock(descriptor_, F_OFD_SETLK)) unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace etmprof
