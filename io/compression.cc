#include "io/compression.h"

#include <zstd.h>

namespace etmprof {

std::string Compress(Bytes bytes) {
  constexpr int kLevel = 9;
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), kLevel);
  if (ZSTD_isError(size)) throw Error("zstd cannot compress: {}", ZSTD_getErrorName(size));
  out.resize(size);
  if (const size_t least = bytes.size() / InflationBudget::kListRatio + 1; size < least) {
    AppendValues(out, uint32_t{ZSTD_MAGIC_SKIPPABLE_START}, static_cast<uint32_t>(least - size));
    out.append(least - size, '\0');
  }
  return out;
}

std::string CompressQuickly(Bytes bytes) {
  thread_local const std::shared_ptr<ZSTD_CCtx> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compressCCtx(context.get(), out.data(), out.size(), bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size)) throw Fatal("zstd cannot compress: {}", ZSTD_getErrorName(size));
  out.resize(size);
  return out;
}

void InflateInto(Bytes compressed, std::span<std::byte> out) {
  thread_local const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (ZSTD_decompressDCtx(context.get(), out.data(), out.size(), compressed.data(),
                          compressed.size()) != out.size())
    throw Fatal("a temporary file was damaged. Check the disk of $TMPDIR");
}

void InflationBudget::Spend(uint64_t bytes) {
  if (bytes > left_) {
    throw PastLimit("inflates past the limit of {} MiB plus {} times its size. {}",
                    allowed_mebibytes_, ratio_, advice_);
  }
  left_ -= bytes;
}

Inflater::Inflater() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {}

bool Inflater::Feed(Bytes compressed, InflationBudget& budget, std::string& out) {
  ZSTD_inBuffer input{compressed.data(), compressed.size(), 0};
  bool has_ended = false;
  for (bool full = true; full || input.pos < input.size;) {
    const size_t filled = out.size();
    if (filled > kMaxInflatedBytes) {
      throw PastLimit("a compressed block inflates past the limit of 2 GiB. Split the input");
    }
    out.resize(filled + ZSTD_DStreamOutSize());
    ZSTD_outBuffer output{out.data(), out.size(), filled};
    const size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
    has_ended = result == 0;
    full = !has_ended && output.pos == output.size;
    out.resize(output.pos);
    budget.Spend(output.pos - filled);
    if (ZSTD_isError(result)) {
      throw Error("its compressed data is damaged ({}). Copy the file again from its source",
                  ZSTD_getErrorName(result));
    }
  }
  return has_ended;
}

std::string Inflate(Bytes compressed, InflationBudget& budget) {
  std::string out;
  if (!Inflater().Feed(compressed, budget, out))
    throw Error("its compressed data is cut short. Copy the file again from its source");
  return out;
}

}  // namespace etmprof
