#include "io/digest.h"

#include <fmt/core.h>
#include <llvm/Support/xxhash.h>

#include "io/input_file.h"

namespace etmprof {

// A part at a time, so that a large file is never all in memory.
Digest Digest::Of(const SharedBytes& bytes) {
  constexpr size_t kPart = 4 << 20;
  std::string parts;
  for (size_t at = 0; at < bytes.view.size(); at += kPart) {
    const Bytes part = bytes.view.subspan(at, std::min(kPart, bytes.view.size() - at));
    const auto [low, high] = llvm::xxh3_128bits({part.data(), part.size()});
    AppendValues(parts, low, high);
    if (bytes.view.size() > kPart) ReleasePages(bytes.Share(part));
  }
  const auto [low, high] = llvm::xxh3_128bits({AsBytes(parts).data(), parts.size()});
  return {{high, low}};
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
