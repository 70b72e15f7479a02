#include "io/temporary_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "io/error.h"

namespace etmprof {
namespace {

std::string TemporaryFolder() {
  const char* folder = std::getenv("TMPDIR");
  return folder && *folder ? folder : "/tmp";
}

void RequireTemporary(bool succeeded) {
  if (succeeded) return;
  throw Fatal("a temporary file in {} failed: {}. Set TMPDIR to a folder with room for the trace",
              TemporaryFolder(), std::strerror(errno));
}

}  // namespace

TemporaryFile::TemporaryFile(Name name) : path_(TemporaryFolder() + "/etmprof-XXXXXX") {
  descriptor_ = mkostemp(path_.data(), O_CLOEXEC);
  RequireTemporary(descriptor_ >= 0);
  if (name == Name::kNone) unlink(path_.c_str());
}

TemporaryFile::~TemporaryFile() { close(descriptor_); }

uint64_t TemporaryFile::Append(std::span<const std::byte> bytes) {
  const uint64_t position = size_.fetch_add(bytes.size());
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t size = pwrite(descriptor_, &bytes[done], bytes.size() - done, position + done);
    RequireTemporary(size > 0);
    done += size;
  }
  return position;
}

void TemporaryFile::Read(uint64_t position, std::span<std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t size = pread(descriptor_, &bytes[done], bytes.size() - done, position + done);
    RequireTemporary(size > 0);
    done += size;
  }
}

}  // namespace etmprof
