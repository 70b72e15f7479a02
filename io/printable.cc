#include "io/printable.h"

#include <fmt/format.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>

#include "io/bytes.h"

namespace etmprof {

std::string Printable(std::string_view text) {
  const auto is_plain = [](char c) { return c >= 0x20 && c < 0x7f; };
  if (std::ranges::count_if(text, is_plain) == std::ssize(text)) return std::string(text);
  std::string out;
  out.reserve(text.size());
  for (Bytes rest = AsBytes(text); !rest.empty();) {
    const uint8_t first = rest[0];
    const bool is_wide =
        first >= 0x80 && llvm::isLegalUTF8Sequence(rest.data(), rest.data() + rest.size());
    const Bytes character = rest.first(is_wide ? llvm::getNumBytesForUTF8(first) : 1);
    rest = rest.subspan(character.size());
    // A terminal obeys U+0080 to U+009F too, and in other encodings those bytes alone.
    const bool is_control = is_wide ? first == 0xc2 && character[1] < 0xa0
                                    : first < 0x20 || (first >= 0x7f && first < 0xa0);
    if (is_control) {
      out += fmt::format("\\x{:02x}", fmt::join(character, "\\x"));
    } else {
      out += AsText(character);
    }
  }
  return out;
}

}  // namespace etmprof
