#include "io/compression.h"

#include <zstd.h>

#include "io/error.h"

namespace etmprof {

std::string Compress(Bytes bytes) {
  constexpr int kLevel = 9;
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), kLevel);
  if (ZSTD_isError(size)) throw Error("zstd cannot compress: {}", ZSTD_getErrorName(size));
  out.resize(size);
  return out;
}

void InflationBudget::Spend(uint64_t bytes) {
  if (bytes > left_) {
    throw Error(
        "inflates past the limit of {} MiB plus 100 times its size. Give it uncompressed, or copy "
        "it again",
        allowed_mebibytes_);
  }
  left_ -= bytes;
}

Inflater::Inflater() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {}

void Inflater::Feed(Bytes compressed, InflationBudget& budget, std::string& out) {
  ZSTD_inBuffer input{compressed.data(), compressed.size(), 0};
  for (bool full = true; full || input.pos < input.size;) {
    const size_t filled = out.size();
    if (filled > kMaxInflatedBytes) {
      throw Error("a compressed block inflates past the limit of 2 GiB. Split the input");
    }
    out.resize(filled + ZSTD_DStreamOutSize());
    ZSTD_outBuffer output{out.data(), out.size(), filled};
    const size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
    full = output.pos == output.size;
    out.resize(output.pos);
    budget.Spend(output.pos - filled);
    if (ZSTD_isError(result)) {
      throw Error("its compressed data is damaged ({}). Copy the file again from its source",
                  ZSTD_getErrorName(result));
    }
  }
}

std::string Inflate(Bytes compressed, InflationBudget& budget) {
  std::string out;
  Inflater().Feed(compressed, budget, out);
  return out;
}

}  // namespace etmprof
