#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <tuple>

#include "io/bytes.h"

namespace etmprof {

// A sequence of atoms, oldest first: one bit for each branch, set if it was taken.
class Atoms {
 public:
  static constexpr uint32_t kMost = 1U << 31;

  Atoms() = default;
  // The first `count` bits of `bytes`, which must have that many.
  Atoms(Bytes bytes, uint32_t count) {
    for (uint32_t at = 0; at < count; at += 64) {
      const uint32_t width = std::min(64U, count - at);
      uint64_t word = 0;
      for (uint32_t bit = 0; bit < width; bit += 8) word |= uint64_t{bytes[(at + bit) / 8]} << bit;
      Append(word & UINT64_MAX >> (64 - width), width);
    }
  }

  uint32_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool operator[](uint32_t i) const { return words_[i / 64] >> i % 64 & 1; }
  // The 64 from that one on, as far as there are any.
  uint64_t From(uint32_t first) const {
    const uint64_t next = first / 64 + 1 < words_.size() ? words_[first / 64 + 1] : 0;
    return words_[first / 64] >> first % 64 | next << 1 << (63 - first % 64);
  }
  bool EndsTaken() const { return size_ && (*this)[size_ - 1]; }
  std::span<const uint64_t> words() const { return {words_.data(), words_.size()}; }
  Bytes bytes() const { return {reinterpret_cast<const uint8_t*>(words_.data()), (size_ + 7) / 8}; }

  // `count` is 1 to 64, and `bits` has nothing above them.
  void Append(uint64_t bits, uint32_t count) {
    const uint32_t used = size_ % 64;
    if (used == 0) {
      words_.push_back(bits);
    } else {
      words_.back() |= bits << used;
      if (used + count > 64) words_.push_back(bits >> (64 - used));
    }
    size_ += count;
  }

  void Append(const Atoms& other, uint32_t first, uint32_t end) {
    for (uint32_t count = 0; first < end; first += count) {
      count = std::min(end - first, 64U);
      Append(other.From(first) & UINT64_MAX >> (64 - count), count);
    }
  }
  void clear() {
    words_.resize(0);  // Unlike clear(), keeps the storage.
    size_ = 0;
  }

  bool operator==(const Atoms&) const = default;
  std::weak_ordering operator<=>(const Atoms& other) const {
    return std::tie(size_, words_) <=> std::tie(other.size_, other.words_);
  }

 private:
  uint32_t size_ = 0;
  absl::InlinedVector<uint64_t, 2> words_;
};

enum class InstructionSet : uint8_t {
  kA64,
  kA32,
  kT32,
  kUnmarked,  // A64 or A32, whichever the binary has: simpleperf marks only Thumb code.
};

// What must be known besides the code to tell which instructions make an atom.
struct PathSettings {
  InstructionSet instruction_set = InstructionSet::kA64;
  bool waits_make_atoms = false;  // WFI, WFE and their timed forms.

  static PathSettings FromBits(uint8_t bits) { return {InstructionSet(bits & 3), (bits & 4) != 0}; }
  uint8_t bits() const { return static_cast<uint8_t>(instruction_set) | waits_make_atoms << 2; }
  auto operator<=>(const PathSettings&) const = default;
};

enum class Ending : uint8_t {
  kGap,        // What ran next is unknown.
  kAddress,    // Execution went on at `next`.
  kOutside,    // Execution went on outside this binary.
  kException,  // Execution ran straight on and was stopped before the instruction at `next`.
};

// The trace from one address to the next. With the code, it gives ranges and branches.
struct Path {
  uint64_t start = 0;
  PathSettings settings;
  Ending ending = Ending::kGap;
  uint64_t next = 0;  // 0 where the ending has none.
  Atoms atoms;

  auto operator<=>(const Path&) const = default;
};

}  // namespace etmprof
