// A code id is one instruction of one binary, as a 32-bit number. Keys made of them are small, are
// the same in every process that loads the binary, and need no test for a change of binary, which a
// CPU could not predict.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>

#include "branchlist/path.h"
#include "etm/engines/paths/traced_path.h"
#include "recording/layout.h"

namespace etmprof {

using CodeId = uint32_t;  // Never 0.

// Hands out ids, to a range of code at a time.
class CodeIds {
 public:
  struct IdRange {
    const TracedBinary* binary;
    PathSettings settings;
    uint64_t first;  // In the binary's section.
    uint32_t size;
    CodeId base = 0;

    // Ids are addresses of a kind, at which the range is mapped.
    OwnedAddress At(CodeId id) const { return {{binary, base - first}, {id}}; }
  };

  // The id of the range's first byte. None if the numbers have run out.
  std::optional<CodeId> Number(IdRange range);
  const IdRange& RangeOf(CodeId id) const;

 private:
  std::vector<IdRange> ranges_;  // In the order of their ids.
  absl::flat_hash_map<std::tuple<const TracedBinary*, uint8_t, uint64_t, uint32_t>, CodeId> bases_;
  CodeId next_ = 1;
};

// Finds the ids of runtime addresses, as a TLB would.
class CodeIdCache {
 public:
  CodeIdCache(CodeIds& ids, PathSettings settings, const std::shared_ptr<const Layout>& layout)
      : ids_(ids), settings_(settings), layout_(layout) {}

  bool IsFor(PathSettings settings, const std::shared_ptr<const Layout>& layout) const {
    return settings == settings_ && !layout.owner_before(layout_) && !layout_.owner_before(layout);
  }

  // None if no binary is known to be there.
  [[gnu::always_inline]] std::optional<CodeId> At(RuntimeAddress address) {
    Line& line = lines_[(address.value >> 16) % lines_.size()];
    if (address - line.first >= line.size && !Fill(line, address)) [[unlikely]]
      return std::nullopt;
    return line.base + (address - line.first);
  }

 private:
  struct Line {
    RuntimeAddress first;
    uint32_t size = 0;
    CodeId base = 0;
  };

  // It saves the registers that it uses, so that the decoder's loop need not.
  [[gnu::cold, clang::preserve_most]] bool Fill(Line& line, RuntimeAddress address);

  std::array<Line, 256> lines_{};
  std::array<Line, 6> recent_{};  // One range fills many lines.
  size_t fills_ = 0;
  CodeIds& ids_;
  const PathSettings settings_;
  const std::weak_ptr<const Layout> layout_;  // Whoever calls At() holds it.
};

}  // namespace etmprof
