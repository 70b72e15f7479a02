// Zip and tar archives, compressed or not. Nothing is written to disk.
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
  std::string damage;  // Why it has no bytes, if it alone is damaged.
};
using MemberSink = std::function<void(ArchiveMember)>;

bool IsArchive(Bytes file);

// Takes each file. If the archive itself is damaged, throws before it has taken any. What it
// inflates comes off `budget`, and it throws if that runs out.
void ReadArchive(const SharedBytes& archive, uint64_t& budget, const MemberSink& take);

enum class Members { kAll, kStoredOnly };

// Takes each file that starts with `magic`, and reads as little as it can of the others.
void SearchArchive(const SharedBytes& archive, std::string_view magic, Members which,
                   const MemberSink& take);

}  // namespace etmprof
