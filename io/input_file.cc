#include "io/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "io/error.h"
#include "io/process_guard.h"
#include "io/temporary_file.h"

namespace etmprof {
namespace {

[[noreturn]] void FailToRead() {
  if (errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EIO || errno == ESTALE)
    throw Fatal(
        "a file cannot be read: {}. That is this machine's trouble: mend it, and run the command "
        "again",
        std::strerror(errno));
  throw Error("cannot be read: {}. Check the path and its permissions", std::strerror(errno));
}

std::shared_ptr<FILE> OpenStream(int descriptor) {
  FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, "rb");
  if (!file) FailToRead();
  return {file, fclose};
}

std::optional<SharedBytes> MapIfRegular(int descriptor, const std::filesystem::path& path) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) FailToRead();
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  const size_t size = status.st_size;
  if (size == 0) return SharedBytes{};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) FailToRead();
  WatchMapping(start, size, path);
  const auto unmap = [size](void* mapped) {
    ForgetMapping(mapped);
    munmap(mapped, size);
  };
  return SharedBytes{.view = {static_cast<const uint8_t*>(start), size},
                     .storage = {start, unmap},
                     .is_mapped = true};
}

}  // namespace

SharedBytes MapFile(const std::filesystem::path& path) {
  // Merely opening a device can set it off.
  std::error_code error;
  if (!std::filesystem::is_other(path, error)) {
    const auto file = OpenStream(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (auto mapped = MapIfRegular(fileno(file.get()), path)) return *mapped;
  }
  throw Error("is not a regular file. Put the file itself there");
}

void ReleasePages(const SharedBytes& bytes) {
  if (!bytes.is_mapped || bytes.view.empty()) return;
  // Touching one page can map a whole stretch around it, and the call is slow. So it is made only
  // as reading enters a new stretch, for those behind, in which another thread may have been since.
  constexpr size_t kStretch = 2 << 20, kBetweenChunks = 4096;
  auto* const file = static_cast<uint8_t*>(const_cast<void*>(bytes.storage.get()));
  const size_t offset = bytes.view.data() - file;
  const size_t first = (offset - std::min(offset, kBetweenChunks)) / kStretch,
               end = (offset + bytes.view.size()) / kStretch;
  if (first == end) return;
  const size_t from = first - std::min<size_t>(first, 2);
  madvise(file + from * kStretch, (end - from) * kStretch, MADV_DONTNEED);
}

InputFile InputFile::Open(const std::filesystem::path& path) {
  auto file =
      OpenStream(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (auto mapped = MapIfRegular(fileno(file.get()), path)) return InputFile(*mapped);
  InputFile input({});
  input.pipe_ = std::move(file);
  input.digester_ = std::make_shared<Digester>();
  return input;
}

Bytes InputFile::Peek(size_t size) {
  if (pipe_ && ahead_.view.size() < size) {
    // Grows by steps, so that a size taken from a damaged header allocates nothing by itself.
    constexpr size_t kStep = 4 << 20;
    std::string buffer(AsText(ahead_.view));
    while (buffer.size() < size && !feof(pipe_.get())) {
      const size_t filled = buffer.size();
      buffer.resize(filled + std::min(kStep, size - filled));
      buffer.resize(filled + fread(&buffer[filled], 1, buffer.size() - filled, pipe_.get()));
      if (ferror(pipe_.get())) FailToRead();
      digester_->Add(AsBytes(buffer).subspan(filled));
    }
    ahead_ = SharedBytes::Own(std::move(buffer));
  }
  return ahead_.view.first(std::min(size, ahead_.view.size()));
}

SharedBytes InputFile::ReadToEnd() {
  constexpr size_t kMostInMemory = 8 << 20;
  if (!pipe_ || Peek(kMostInMemory).size() < kMostInMemory) return Read(SIZE_MAX);
  TemporaryFile spool;
  while (!Peek(1).empty()) spool.Append(std::as_bytes(Read(kMostInMemory).view));
  return *MapIfRegular(spool.descriptor(), spool.path());
}

SharedBytes InputFile::Read(size_t size) {
  const Bytes bytes = Peek(size);
  ahead_.view = ahead_.view.subspan(bytes.size());
  return ahead_.Share(bytes);
}

}  // namespace etmprof
