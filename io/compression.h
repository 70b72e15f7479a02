#pragma once

#include <memory>
#include <string>

#include "io/bytes.h"
#include "io/error.h"

struct ZSTD_DCtx_s;

namespace etmprof {

// The most that one compressed block of any input may inflate to. Protobuf reads no more.
inline constexpr size_t kMaxInflatedBytes = (size_t{2} << 30) - 1;

inline constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";

// The result is padded, if need be, so that it earns its own budget as a list.
std::string Compress(Bytes bytes);

// For our own temporary files, whose parts have a known size.
std::string CompressQuickly(Bytes bytes);
void InflateInto(Bytes compressed, std::span<std::byte> out);

// Thrown where an input is whole, for all we know, but too large.
class PastLimit : public Error {
 public:
  using Error::Error;
};

// How much some compressed bytes may inflate to: an allowance, plus a multiple of their size. That
// keeps a small file from taking much time or memory.
class InflationBudget {
 public:
  // Real branch lists shrink to about a quarter, but the trace of one loop shrinks to nothing.
  static constexpr size_t kListRatio = 100;
  static InflationBudget ForList(size_t size) { return {32, kListRatio, size, kCopyAgain}; }
  static InflationBudget ForMessages(size_t size) { return {256, 1000, size, kCopyAgain}; }
  static InflationBudget ForDebugInfo(size_t size) { return {256, 1000, size, kCopyAgain}; }
  static InflationBudget ForArchive(size_t size) { return {256, 100, size, "Unpack it"}; }
  static InflationBudget ForBuffer(size_t size) { return {256, 100, size, kRecordAgain}; }
  // For compressed parts that come one by one.
  static InflationBudget ForRecording() { return {256, 1000, 0, kRecordAgain}; }

  void Earn(size_t compressed_size) { left_ += ratio_ * compressed_size; }
  // Throws PastLimit once it is all spent.
  void Spend(uint64_t bytes);

 private:
  static constexpr const char* kCopyAgain = "Copy it again from its source";
  static constexpr const char* kRecordAgain = "Record without -z";

  InflationBudget(size_t allowed_mebibytes, size_t ratio, size_t compressed_size,
                  const char* advice)
      : allowed_mebibytes_(allowed_mebibytes),
        ratio_(ratio),
        left_(allowed_mebibytes << 20),
        advice_(advice) {
    Earn(compressed_size);
  }

  size_t allowed_mebibytes_;
  size_t ratio_;
  uint64_t left_;
  const char* advice_;
};

// Inflates a zstd stream that arrives in parts.
class Inflater {
 public:
  Inflater();

  // Appends all that can be inflated so far to `out`. True if a frame ends there.
  bool Feed(Bytes compressed, InflationBudget& budget, std::string& out);

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
};

// Inflates whole zstd frames.
std::string Inflate(Bytes compressed, InflationBudget& budget);

}  // namespace etmprof
