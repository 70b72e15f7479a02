#include "io/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "io/error.h"

namespace etmprof {
namespace {

std::string Folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder && *folder ? folder : "/tmp";
}

void Require(bool succeeded) {
  if (succeeded) return;
  throw Error("a temporary file in {} failed: {}. Set TMPDIR to a folder with room for the trace",
              Folder(), std::strerror(errno));
}

}  // namespace

Spool::Spool() {
  std::string path = Folder() + "/etmprof-XXXXXX";
  descriptor_ = mkostemp(path.data(), O_CLOEXEC);
  Require(descriptor_ >= 0);
  unlink(path.c_str());
}

Spool::~Spool() { close(descriptor_); }

uint64_t Spool::Append(std::span<const std::byte> bytes) {
  const uint64_t position = size_.fetch_add(bytes.size());
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t size = pwrite(descriptor_, &bytes[done], bytes.size() - done, position + done);
    Require(size > 0);
    done += size;
  }
  return position;
}

void Spool::Read(uint64_t position, std::span<std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t size = pread(descriptor_, &bytes[done], bytes.size() - done, position + done);
    Require(size > 0);
    done += size;
  }
}

}  // namespace etmprof
