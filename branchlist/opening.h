#pragma once

#include <cstdint>

namespace etmprof {

// What a recording has in common with any copy of it that is cut short but still has some trace: a
// hash of its records up to the first trace, and one of the size that its header announces.
struct Opening {
  static constexpr int kBits = 48, kSizeBits = 12;

  uint64_t bits = 0;  // 0 for an input that is never read in part.

  // `size` is 0 where the recorder has not filled it in.
  static Opening Of(uint64_t hash_of_records, uint64_t size) {
    constexpr uint64_t kPrime = 4093;
    return {(hash_of_records >> (64 - kBits + kSizeBits) | 1) << kSizeBits |
            (size ? size % kPrime + 1 : 0)};
  }

  uint64_t records() const { return bits >> kSizeBits; }
  uint64_t size() const { return bits % (1 << kSizeBits); }
  bool Matches(Opening other) const {
    return bits && records() == other.records() && (!size() || !other.size() || bits == other.bits);
  }
};

}  // namespace etmprof
