#include "io/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include "io/compression.h"
#include "io/error.h"

namespace etmprof {
namespace {

// False at the end of what was asked for.
bool Succeeds(archive* reader, int status) {
  if (status >= ARCHIVE_WARN) return status != ARCHIVE_EOF;
  const char* cause = archive_error_string(reader);
  throw Error("cannot be read as a zip or tar archive ({}). Copy it again, or unpack it",
              cause ? cause : "damaged");
}

std::optional<Bytes> NextBlock(archive* reader) {
  const void* data = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  if (!Succeeds(reader, archive_read_data_block(reader, &data, &size, &offset)))
    return std::nullopt;
  return Bytes(static_cast<const uint8_t*>(data), size);
}

}  // namespace

void ReadArchive(const SharedBytes& archive, std::string_view magic, Members which,
                 const std::function<void(ArchiveMember)>& take) {
  const std::unique_ptr<struct archive, int (*)(struct archive*)> owner(archive_read_new(),
                                                                        archive_read_free);
  struct archive* reader = owner.get();
  for (const auto support : {archive_read_support_format_tar, archive_read_support_format_zip,
                             archive_read_support_filter_bzip2, archive_read_support_filter_gzip,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
    support(reader);
  }
  Succeeds(reader, archive_read_open_memory(reader, archive.view.data(), archive.view.size()));

  for (archive_entry* entry = nullptr;
       Succeeds(reader, archive_read_next_header(reader, &entry));) {
    const char* name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || !name) continue;
    std::string bytes;
    bool is_wanted = true;
    for (auto block = NextBlock(reader); block && is_wanted; block = NextBlock(reader)) {
      const uint64_t offset = reinterpret_cast<uintptr_t>(block->data()) -
                              reinterpret_cast<uintptr_t>(archive.view.data());
      if (offset < archive.view.size() &&
          std::cmp_equal(block->size(), archive_entry_size(entry))) {
        if (AsText(*block).starts_with(magic)) take({name, archive.Share(*block), offset});
        break;
      }
      if (which == Members::kStoredOnly) break;
      bytes += AsText(*block);
      is_wanted = bytes.size() < magic.size() || bytes.starts_with(magic);
      if (bytes.size() > kMaxInflatedBytes)
        throw Error("its member {} passes the limit of 2 GiB. Unpack it", name);
    }
    if (!bytes.empty() && bytes.starts_with(magic))
      take({name, SharedBytes::Own(std::move(bytes))});
  }
}

}  // namespace etmprof
