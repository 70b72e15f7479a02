#pragma once

#include <functional>
#include <optional>
#include <string>

#include "io/bytes.h"

namespace etmprof {

struct ArchiveMember {
  std::string name;
  SharedBytes bytes;
  // Where it starts, if it is stored as it is. Then `bytes` are the archive's own.
  std::optional<uint64_t> offset;
};

enum class Members { kAll, kStoredOnly };

// Calls `take` with each file in a zip or tar archive, compressed or not, that starts with `magic`.
// Nothing is written to disk.
void ReadArchive(const SharedBytes& archive, std::string_view magic, Members which,
                 const std::function<void(ArchiveMember)>& take);

}  // namespace etmprof
