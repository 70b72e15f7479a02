#include "binary/apk.h"

#include <re2/re2.h>

#include <algorithm>

#include "io/byte_reader.h"

namespace etmprof {
namespace {

namespace fs = std::filesystem;

bool IsPackage(const std::string& name) {
  static const RE2 kPackage(R"([A-Za-z]\w*(\.[A-Za-z]\w*)+)");
  return RE2::FullMatch(name, kPackage);
}

bool HasCommonName(const fs::path& apk) {
  return apk.filename() == "base.apk" || apk.filename().native().starts_with("split_");
}

std::string OwnApp(const Apk& apk) { return apk.package.empty() ? AppOf(apk.path) : apk.package; }

// How many trailing components two paths share.
size_t SharedTail(const fs::path& a, const fs::path& b) {
  const std::vector<fs::path> left(a.begin(), a.end()), right(b.begin(), b.end());
  return std::mismatch(left.rbegin(), left.rend(), right.rbegin(), right.rend()).first -
         left.rbegin();
}

// The layouts here and below are those of ResourceTypes.h, in Android's libandroidfw.
struct ChunkHeader {
  uint16_t type, header_size;
  uint32_t size;
};

// Only as far as it is ASCII, which the names that matter here are.
std::string StringAt(Bytes pool, uint32_t index) {
  constexpr uint32_t kUtf8 = 1 << 8;
  ByteReader header(pool, "the manifest");
  const uint16_t header_size = header.Read<ChunkHeader>().header_size;
  const uint32_t flags = header.Skip(8).U32(), start = header.U32();
  const uint32_t offset = ByteReader(pool, "the manifest").Skip(header_size).Skip(index, 4).U32();
  ByteReader text = ByteReader(pool, "the manifest").Skip(start).Skip(offset);
  if (flags & kUtf8) {
    for (int lengths = 2; lengths > 0; --lengths) text.Skip(text.U8() >> 7);
    return std::string(text.CString());
  }
  std::string ascii;
  for (uint16_t length = text.U16(); length > 0; --length) ascii += static_cast<char>(text.U16());
  return ascii;
}

std::string PackageOfElement(ByteReader element, Bytes pool) {
  ByteReader sizes = ByteReader(element).Skip(8);
  const uint16_t start = sizes.U16(), size = sizes.U16(), count = sizes.U16();
  element.Skip(start);
  for (int i = 0; i < count; ++i) {
    ByteReader attribute(element.Take(size), "the manifest");
    if (StringAt(pool, attribute.Skip(4).U32()) == "package")
      return StringAt(pool, attribute.Skip(8).U32());
  }
  return "";
}

}  // namespace

const PackedLibrary* Apk::LibraryAt(uint64_t offset) const {
  for (const PackedLibrary& library : libraries) {
    if (offset - library.offset < library.size) return &library;
  }
  return nullptr;
}

bool Apk::IsOtherAppThan(const fs::path& recorded_apk) const {
  const std::string own = OwnApp(*this), recorded = AppOf(recorded_apk);
  return own != recorded && HasCommonName(recorded_apk) && IsPackage(own) && IsPackage(recorded);
}

std::string PackageIn(Bytes manifest) {
  constexpr uint16_t kStringPool = 0x0001, kStartElement = 0x0102;
  try {
    Bytes pool;
    for (ByteReader chunks = ByteReader(manifest, "the manifest").Skip(sizeof(ChunkHeader));;) {
      const auto header = ByteReader(chunks).Read<ChunkHeader>();
      ByteReader chunk(chunks.Take(std::max<size_t>(header.size, sizeof header)), "the manifest");
      if (header.type == kStringPool) pool = chunk.rest();
      if (header.type == kStartElement)
        return PackageOfElement(chunk.Skip(header.header_size), pool);
    }
  } catch (const CutShort&) {
    return "";
  }
}

std::string AppOf(const fs::path& apk) {
  const std::string folder = apk.parent_path().filename();
  return folder.substr(0, folder.find('-'));
}

ApkMatch MatchApk(std::span<const Apk* const> namesakes, const fs::path& recorded_apk) {
  ApkMatch match;
  std::pair<bool, size_t> best;
  for (const Apk* apk : namesakes) {
    if (apk->IsOtherAppThan(recorded_apk)) continue;
    const std::pair likeness(OwnApp(*apk) == AppOf(recorded_apk),
                             SharedTail(apk->path, recorded_apk));
    if (likeness > best) {
      best = likeness;
      match = {apk, likeness.first || !HasCommonName(recorded_apk)};
    } else if (likeness == best && apk->libraries != match.apk->libraries) {
      match.rivals = {match.apk->path, apk->path};
    }
  }
  return match.rivals.empty() ? match : ApkMatch{.rivals = match.rivals};
}

}  // namespace etmprof
