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

// Inflates a zstd stream that arrives in parts.
class Inflater {
 public:
  Inflater();

  // Appends all that can be inflated so far to `out`.
  void Feed(Bytes compressed, std::string& out);

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
};

// Inflates whole zstd frames.
std::string Inflate(Bytes compressed);

}  // namespace etmprof
