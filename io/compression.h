#pragma once

#include <memory>
#include <string>

#include "io/bytes.h"

struct ZSTD_DCtx_s;

namespace etmprof {

// The most that one compressed block of any input may inflate to. Protobuf reads no more.
inline constexpr size_t kMaxInflatedBytes = (size_t{2} << 30) - 1;

inline constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";

std::string Compress(Bytes bytes);

// How much some compressed bytes may inflate to: an allowance, plus 100 times their size. That
// keeps a small file from taking much time or memory.
class InflationBudget {
 public:
  InflationBudget(size_t allowed_mebibytes, size_t compressed_size)
      : allowed_mebibytes_(allowed_mebibytes),
        left_((allowed_mebibytes << 20) + 100 * compressed_size) {}
  // Real branch lists shrink to about a quarter, but the trace of one loop shrinks to nothing.
  static InflationBudget ForList(size_t size) { return {32, size}; }
  static InflationBudget ForTrace(size_t size) { return {256, size}; }

  // Throws once it is all spent.
  void Spend(uint64_t bytes);

 private:
  size_t allowed_mebibytes_;
  uint64_t left_;
};

// Inflates a zstd stream that arrives in parts.
class Inflater {
 public:
  Inflater();

  // Appends all that can be inflated so far to `out`.
  void Feed(Bytes compressed, InflationBudget& budget, std::string& out);

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
};

// Inflates whole zstd frames.
std::string Inflate(Bytes compressed, InflationBudget& budget);

}  // namespace etmprof
