#include "io/digest.h"

#include <fmt/core.h>
#include <llvm/Support/xxhash.h>

#include "io/input_file.h"

namespace etmprof {

namespace {

// It is a hash of the parts' hashes, so that a large file is never all in memory.
constexpr size_t kDigestPart = 4 << 20;

void AppendHash(Bytes part, std::string& hashes) {
  const auto [low, high] = llvm::xxh3_128bits({part.data(), part.size()});
  AppendValues(hashes, low, high);
}

Digest DigestOfHashes(const std::string& hashes) {
  const auto [low, high] = llvm::xxh3_128bits({AsBytes(hashes).data(), hashes.size()});
  return {{high, low}};
}

}  // namespace

Digest Digest::Of(const SharedBytes& bytes) {
  std::string hashes;
  for (size_t at = 0; at < bytes.view.size(); at += kDigestPart) {
    const Bytes part = bytes.view.subspan(at, std::min(kDigestPart, bytes.view.size() - at));
    AppendHash(part, hashes);
    if (bytes.view.size() > kDigestPart) ReleasePages(bytes.Share(part));
  }
  return DigestOfHashes(hashes);
}

void Digester::Add(Bytes bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const size_t taken = std::min(bytes.size(), kDigestPart - unhashed_.size());
    unhashed_ += AsText(bytes.first(taken));
    bytes = bytes.subspan(taken);
    if (unhashed_.size() < kDigestPart) break;
    AppendHash(AsBytes(unhashed_), hashes_);
    unhashed_.clear();
  }
}

Digest Digester::Finish() const {
  std::string hashes = hashes_;
  if (!unhashed_.empty()) AppendHash(AsBytes(unhashed_), hashes);
  return DigestOfHashes(hashes);
}

std::optional<Digest> Digest::FromText(std::string_view hexadecimal) {
  const llvm::StringRef text = hexadecimal;
  Digest digest{};
  if (text.size() != 32 || text.take_front(16).getAsInteger(16, digest.words[0]) ||
      text.drop_front(16).getAsInteger(16, digest.words[1]))
    return std::nullopt;
  return digest;
}

std::string Digest::Text() const { return fmt::format("{:016x}{:016x}", words[0], words[1]); }

}  // namespace etmprof
