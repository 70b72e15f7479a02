#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "tests/tracegen/guest.h"

namespace tracegen {

// What really ran while a decoder could have followed it, by ELF address.
class Truth {
 public:
  struct Place {
    const GuestBinary* binary;
    uint64_t address;
  };
  struct Edge {
    Place from, to;
    uint64_t count;
  };

  void Ran(const GuestBinary& binary, uint64_t start, uint64_t end);
  void Branched(Place from, Place to);

  const std::vector<const GuestBinary*>& binaries() const { return binaries_; }
  // Of each instruction that ran.
  std::map<uint64_t, uint64_t> CountsIn(const GuestBinary& binary) const;
  std::vector<Edge> Edges() const;

  // After the line "etm-truth 1", in hexadecimal but for numbers of binaries and counts:
  //   binary NUMBER PATH BUILD_ID ADDRESS OFFSET    of its code
  //   segment NUMBER ADDRESS OFFSET                 of each further segment of code
  //   range NUMBER FIRST LAST COUNT
  //   branch NUMBER FROM NUMBER TO COUNT KIND
  std::string Text() const;

 private:
  size_t NumberOf(const GuestBinary& binary);

  std::vector<const GuestBinary*> binaries_;
  std::vector<std::vector<int64_t>> steps_;  // An instruction's count is the sum up to its own.
  std::unordered_map<uint64_t, uint64_t> edges_;
};

}  // namespace tracegen
