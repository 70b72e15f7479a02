#pragma once

#include <fmt/format.h>

#include <string>

#include "io/bytes.h"

namespace etmprof {

// The one spelling of a build id, in hexadecimal. Recorders cut ids to 20 bytes or pad them with
// zeros to that length, so this is the shortest of 0, 8, 16 and 20 bytes that loses only zeros.
inline std::string BuildIdText(Bytes id) {
  std::string bytes(AsText(id).substr(0, 20));
  const size_t used = bytes.find_last_not_of('\0') + 1;
  bytes.resize(used > 16 ? 20 : (used + 7) / 8 * 8);
  return fmt::format("{:02x}", fmt::join(AsBytes(bytes), ""));
}

// As those recorders write it.
inline std::string PaddedBuildId(std::string_view id) { return fmt::format("{:0<40}", id); }

}  // namespace etmprof
