#include "io/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include "io/compression.h"
#include "io/error.h"
#include "io/input_file.h"

namespace etmprof {
namespace {

class Reader {
 public:
  explicit Reader(SharedBytes file) : file_(std::move(file)) {
    // A zip file's directory is at its end, so one that was cut short is never half read.
    for (const auto support :
         {archive_read_support_format_tar, archive_read_support_format_zip_seekable,
          archive_read_support_filter_bzip2, archive_read_support_filter_gzip,
          archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
      support(handle_.get());
    }
    Require(archive_read_open_memory(handle_.get(), file_.view.data(), file_.view.size()));
  }

  // The next regular file, with no bytes yet.
  std::optional<ArchiveMember> Next() {
    ReleaseWhatWasRead();
    while (Require(archive_read_next_header(handle_.get(), &entry_)) != ARCHIVE_EOF) {
      const char* name = archive_entry_pathname(entry_);
      if (!name) name = archive_entry_pathname_utf8(entry_);
      if (archive_entry_filetype(entry_) == AE_IFREG)
        return ArchiveMember{name ? name : "(a name that is not ASCII)"};
    }
    return std::nullopt;
  }

  // Empty at the member's end, or at its damage.
  Bytes NextBlock(ArchiveMember& member) {
    const void* data = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    int status = ARCHIVE_OK;
    while (status == ARCHIVE_OK && size == 0)
      status = archive_read_data_block(handle_.get(), &data, &size, &offset);
    if (status == ARCHIVE_OK) return {static_cast<const uint8_t*>(data), size};
    if (status == ARCHIVE_FATAL) Require(status);
    if (status != ARCHIVE_EOF) member.damage = Cause();
    return {};
  }

  // Gives the member its bytes if this block is all of them, as they lie in the archive.
  bool TakeInPlace(Bytes block, ArchiveMember& member) const {
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(block.data()) - reinterpret_cast<uintptr_t>(file_.view.data());
    if (offset >= file_.view.size() || std::cmp_not_equal(block.size(), archive_entry_size(entry_)))
      return false;
    member.bytes = file_.Share(block);
    member.offset = offset;
    return true;
  }

 private:
  std::string Cause() const {
    const char* cause = archive_error_string(handle_.get());
    return cause ? std::string(cause, std::strcspn(cause, "\n")) : "damaged";
  }

  int Require(int status) const {
    if (status >= ARCHIVE_WARN) return status;
    throw Error("cannot be read as a zip or tar archive ({}). Copy it again, or unpack it",
                Cause());
  }

  void ReleaseWhatWasRead() {
    constexpr uint64_t kStep = 4 << 20;
    const uint64_t read = archive_filter_bytes(handle_.get(), -1);
    if (read - released_ < kStep) return;
    released_ = read;
    ReleasePages(file_);
  }

  const SharedBytes file_;
  const std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
  archive_entry* entry_ = nullptr;
  uint64_t released_ = 0;
};

void Append(Bytes block, const ArchiveMember& member, std::string& bytes) {
  if (bytes.size() + block.size() > kMaxInflatedBytes)
    throw Error("its member {} passes the limit of 2 GiB. Unpack it", member.name);
  bytes += AsText(block);
}

void Check(const SharedBytes& archive, uint64_t& budget) {
  Reader reader(archive);
  while (auto member = reader.Next()) {
    constexpr uint64_t kHeaderSize = 512;
    uint64_t size = 0;
    for (Bytes block; size <= budget && !(block = reader.NextBlock(*member)).empty();)
      size += block.size();
    if (size + kHeaderSize > budget)
      throw Error("inflates past the limit of 256 MiB plus 100 times its size. Unpack it");
    if (size > kMaxInflatedBytes && size > archive.view.size())
      throw Error("its member {} passes the limit of 2 GiB. Unpack it", member->name);
    budget -= size + kHeaderSize;
  }
}

}  // namespace

bool IsArchive(Bytes file) {
  if (file.empty() || file[0] == 0) return false;  // Zeros would pass for an empty tar file.
  if (AsText(file).starts_with("PK\3\4")) return true;
  try {
    Reader({file}).Next();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void ReadArchive(const SharedBytes& archive, uint64_t& budget, const MemberSink& take) {
  Check(archive, budget);
  Reader reader(archive);
  while (auto member = reader.Next()) {
    std::string bytes;
    for (Bytes block; !(block = reader.NextBlock(*member)).empty();) {
      if (!reader.TakeInPlace(block, *member)) Append(block, *member, bytes);
    }
    if (!member->offset) member->bytes = SharedBytes::Own(std::move(bytes));
    take(std::move(*member));
  }
}

void SearchArchive(const SharedBytes& archive, std::string_view magic, Members which,
                   const MemberSink& take) {
  Reader reader(archive);
  while (auto member = reader.Next()) {
    std::string bytes;
    for (Bytes block; !(block = reader.NextBlock(*member)).empty();) {
      if (reader.TakeInPlace(block, *member) || which == Members::kStoredOnly) break;
      Append(block, *member, bytes);
      if (bytes.size() >= magic.size() && !bytes.starts_with(magic)) break;
    }
    if (!member->offset) member->bytes = SharedBytes::Own(std::move(bytes));
    if (member->damage.empty() && AsText(member->bytes.view).starts_with(magic))
      take(std::move(*member));
  }
}

}  // namespace etmprof
