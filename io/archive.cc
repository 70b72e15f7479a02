#include "io/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <array>
#include <utility>

#include "io/compression.h"
#include "io/error.h"
#include "io/input_file.h"

namespace etmprof {
namespace {

constexpr uint64_t kHeaderSize = 512;

class Reader {
 public:
  enum class Content { kArchive, kOneFile };

  explicit Reader(SharedBytes file, Content content = Content::kArchive) : file_(std::move(file)) {
    if (content == Content::kOneFile) archive_read_support_format_raw(handle_.get());
    // A zip file's directory is at its end, so one that was cut short is never half read.
    for (const auto support :
         {archive_read_support_format_tar, archive_read_support_format_zip_seekable,
          archive_read_support_filter_bzip2, archive_read_support_filter_gzip,
          archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
      support(handle_.get());
    }
    Require(archive_read_open_memory(handle_.get(), file_.view.data(), file_.view.size()));
  }

  // False at the end.
  bool NextEntry() {
    ReleaseWhatWasRead();
    held_ = {};
    position_ = hole_ = 0;
    const bool has_entry = Require(archive_read_next_header(handle_.get(), &entry_)) != ARCHIVE_EOF;
    headers_.Spend(kHeaderSize);  // Folders and links take time too.
    return has_entry;
  }

  // The next regular file, with no bytes yet.
  std::optional<ArchiveMember> Next() {
    while (NextEntry()) {
      const char* name = archive_entry_pathname(entry_);
      if (!name) name = archive_entry_pathname_utf8(entry_);
      if (archive_entry_filetype(entry_) == AE_IFREG)
        return ArchiveMember{name ? name : "(a name that is not ASCII)"};
    }
    return std::nullopt;
  }

  // After the last member: whether the file stops where a tar file should have its end marker.
  bool LacksEndMarker() const {
    return (archive_format(handle_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
           archive_filter_bytes(handle_.get(), 0) == archive_read_header_position(handle_.get());
  }

  // Empty at the member's end, or at its damage. The holes of a sparse file come as zeros.
  Bytes NextBlock(ArchiveMember& member) {
    static constexpr std::array<uint8_t, 4096> kZeros{};
    if (hole_ == 0 && held_.empty()) ReadBlock(member);
    const size_t zeros = std::min<uint64_t>(hole_, kZeros.size());
    hole_ -= zeros;
    const Bytes block = zeros ? Bytes(kZeros).first(zeros) : std::exchange(held_, {});
    position_ += block.size();
    return block;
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
  void ReadBlock(ArchiveMember& member) {
    const void* data = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    int status = ARCHIVE_OK;
    while (status == ARCHIVE_OK && size == 0)
      status = archive_read_data_block(handle_.get(), &data, &size, &offset);
    if (status == ARCHIVE_FATAL) Require(status);
    if (status == ARCHIVE_OK) {
      held_ = {static_cast<const uint8_t*>(data), size};
    } else if (status != ARCHIVE_EOF) {
      member.damage = Cause();
      return;
    }
    if (archive_entry_sparse_count(entry_) && offset > position_) hole_ = offset - position_;
  }

  std::string Cause() const {
    const char* cause = archive_error_string(handle_.get());
    return cause ? std::string(cause, std::strcspn(cause, "\n")) : "damaged";
  }

  int Require(int status) const {
    if (status >= ARCHIVE_WARN && status != ARCHIVE_RETRY) return status;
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
  InflationBudget headers_ = InflationBudget::ForArchive(file_.view.size());
  // In the member: how much has been given out, the zeros that come next, and the block after them.
  la_int64_t position_ = 0;
  uint64_t hole_ = 0;
  Bytes held_;
};

void Append(Bytes block, const ArchiveMember& member, std::string& bytes) {
  if (bytes.size() + block.size() > kMaxInflatedBytes)
    throw Error("its member {} passes the limit of 2 GiB. Unpack it", member.name);
  bytes += AsText(block);
}

SharedBytes ReadWhole(Reader& reader, ArchiveMember& member, InflationBudget budget) {
  std::string bytes;
  for (Bytes block; !(block = reader.NextBlock(member)).empty();) {
    budget.Spend(block.size());
    Append(block, member, bytes);
  }
  return SharedBytes::Own(std::move(bytes));
}

// libarchive does not look at gzip's checksum.
void CheckGzip(const SharedBytes& file, InflationBudget budget) {
  constexpr int kGzipHeader = 16 + MAX_WBITS;
  std::vector<uint8_t> discarded(1 << 16);
  z_stream stream{};
  inflateInit2(&stream, kGzipHeader);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  int status = Z_STREAM_END;
  for (Bytes rest = file.view;
       status == Z_OK || (status == Z_STREAM_END && AsText(rest).starts_with("\x1f\x8b"));) {
    if (status == Z_STREAM_END) inflateReset(&stream);
    const Bytes part = rest.first(std::min(rest.size(), discarded.size()));
    stream.next_in = const_cast<uint8_t*>(part.data());
    stream.avail_in = part.size();
    stream.next_out = discarded.data();
    stream.avail_out = discarded.size();
    status = inflate(&stream, Z_NO_FLUSH);
    budget.Spend(discarded.size() - stream.avail_out);
    rest = rest.subspan(part.size() - stream.avail_in);
    ReleasePages(file.Share(part));
  }
  if (status != Z_STREAM_END) throw Error("its gzip data is damaged or cut short. Copy it again");
}

}  // namespace

std::vector<std::string> CheckArchive(const SharedBytes& archive, InflationBudget& budget) {
  CheckGzip(archive, budget);
  std::vector<std::string> names;
  Reader reader(archive);
  while (auto member = reader.Next()) {
    uint64_t size = 0;
    budget.Spend(kHeaderSize);
    for (Bytes block; !(block = reader.NextBlock(*member)).empty(); size += block.size())
      budget.Spend(block.size());
    if (size > std::max(kMaxInflatedBytes, archive.view.size()))
      throw Error("its member {} passes the limit of 2 GiB. Unpack it", member->name);
    names.push_back(std::move(member->name));
  }
  if (reader.LacksEndMarker()) throw Error("the archive is cut short. Copy it again");
  return names;
}

bool IsArchive(Bytes file) {
  if (file.empty() || file[0] == 0) return false;  // Zeros would pass for an empty tar file.
  if (AsText(file).starts_with("PK\3\4")) return true;
  try {
    Reader({file}).NextEntry();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void ReadArchive(const SharedBytes& archive, const MemberSink& take) {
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

SharedBytes ReadMember(const SharedBytes& archive, std::string_view name) {
  Reader reader(archive);
  while (auto member = reader.Next()) {
    if (member->name == name)
      return ReadWhole(reader, *member, InflationBudget::ForArchive(archive.view.size()));
  }
  return {};
}

SharedBytes Decompress(const SharedBytes& file) {
  Reader reader(file, Reader::Content::kOneFile);
  auto content = reader.Next();
  return content ? ReadWhole(reader, *content, InflationBudget::ForArchive(file.view.size()))
                 : SharedBytes();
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
