// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-or-later
#include "record/qemu/plugin/code_map.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace etmprof::qemu {
namespace {

constexpr uint64_t kPage = 4096;

Mapping Find(uint64_t address, uint64_t host) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line, unused; std::getline(maps, line);) {
    Mapping mapping{};
    char dash = 0;
    std::istringstream fields(line);
    fields >> std::hex >> mapping.start >> dash >> mapping.end;
    if (host < mapping.start || host >= mapping.end) continue;
    fields >> unused >> mapping.offset >> mapping.device >> mapping.inode >> std::ws;
    std::getline(fields, mapping.file);
    if (!mapping.file.starts_with('/')) break;
    mapping.start += address - host;
    mapping.end += address - host;
    return mapping;
  }
  // The kernel joins anonymous mappings, so theirs would keep changing.
  return {address / kPage * kPage, address / kPage * kPage + kPage};
}

}  // namespace

const Mapping& CodeMap::At(uint64_t address, uint64_t host, bool& is_new) {
  const auto has_address = [&](const Mapping& mapping) {
    return mapping.start <= address && address < mapping.end;
  };
  is_new = false;
  if (is_stale_.exchange(false)) current_.clear();
  for (const size_t index : current_) {
    if (has_address(all_[index])) return all_[index];
  }

  Mapping found = Find(address, host);
  const auto is_same_code = [&](const Mapping& other) {
    return other.file == found.file && other.device == found.device && other.inode == found.inode &&
           (found.file.empty() || other.start - other.offset == found.start - found.offset);
  };
  auto known = std::ranges::find_if(all_, [&](const Mapping& other) {
    return is_same_code(other) && other.start <= found.start && found.end <= other.end;
  });
  is_new = known == all_.end();
  if (is_new) {
    constexpr uint64_t kOneTag = uint64_t{1} << 48;  // Above any address of user code.
    const auto clashes = [&](const Mapping& other) {
      return other.tag == found.tag && other.start < found.end && found.start < other.end &&
             !is_same_code(other);
    };
    while (std::ranges::any_of(all_, clashes)) found.tag += kOneTag;
    known = all_.insert(known, std::move(found));
  }
  current_.push_back(known - all_.begin());
  return *known;
}

}  // namespace etmprof::qemu
