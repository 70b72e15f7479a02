#pragma once

#include <vector>

#include "io/bytes.h"

namespace etmprof {

// A binary's instructions, by the addresses that its section uses.
class Code {
 public:
  // Where two parts overlap, the one added first wins.
  void Add(uint64_t start, SharedBytes bytes) { parts_.push_back({start, std::move(bytes)}); }

  // The bytes from `address` to the end of its part; none if there is no code at that address.
  Bytes From(uint64_t address) const {
    for (const auto& [start, bytes] : parts_) {
      if (address - start < bytes.view.size()) return bytes.view.subspan(address - start);
    }
    return {};
  }

 private:
  struct Part {
    uint64_t start;
    SharedBytes bytes;
  };
  std::vector<Part> parts_;
};

}  // namespace etmprof
