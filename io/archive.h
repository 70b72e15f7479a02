// Zip and tar archives, compressed or not. Nothing is written to disk.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/compression.h"

namespace etmprof {

struct ArchiveMember {
  std::string name;
  SharedBytes bytes;
  // Where it starts, if it is stored as it is. Then `bytes` are the archive's own.
  std::optional<uint64_t> offset;
  std::string damage;  // Why it has no bytes, if it alone is damaged.
};
using MemberSink = std::function<void(ArchiveMember)>;

// As Android names a library in an APK.
inline std::string MemberPath(const std::string& archive, const std::string& member) {
  return archive + "!/" + member;
}

bool IsArchive(Bytes file);

// Reads all of it, and gives the names of its files. Throws if it is damaged, but for one member of
// a zip file. What it inflates comes off `budget`, and it throws if that runs out.
std::vector<std::string> CheckArchive(const SharedBytes& archive, InflationBudget& budget);

// Takes each file.
void ReadArchive(const SharedBytes& archive, const MemberSink& take);

// Empty if the archive has no such file.
SharedBytes ReadMember(const SharedBytes& archive, std::string_view name);

// The content of one file that gzip, xz or zstd compressed.
SharedBytes Decompress(const SharedBytes& file);

enum class Members { kAll, kStoredOnly };

// Takes each file that starts with `magic`, and reads as little as it can of the others.
void SearchArchive(const SharedBytes& archive, std::string_view magic, Members which,
                   const MemberSink& take);

}  // namespace etmprof
