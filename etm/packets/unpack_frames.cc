// A frame is eight pairs of bytes, and its last byte holds one flag for each pair. The first byte
// of a pair is a trace ID if its low bit is set; the flag then says that the pair's second byte
// still belongs to the previous ID. Otherwise it is data, and the flag is its real low bit. So with
// a pair in each 16-bit lane, a frame takes a handful of vector operations: put the low bits back,
// and swap the pairs whose ID comes too early.
#include "etm/packets/unpack_frames.h"

// Frames are 128 bits, so wider vectors have nothing to add.
#define HWY_DISABLED_TARGETS \
  (HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "etm/packets/unpack_frames.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace etmprof::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

size_t Unpack(Bytes frames, uint8_t* HWY_RESTRICT bytes, uint16_t* HWY_RESTRICT id_masks) {
  constexpr uint32_t kBarrierStart = 0x7fffffff;
  constexpr size_t kPrefetchDistance = 2048;  // The CPU's own prefetching stops at each page.
  alignas(16) static constexpr uint16_t kFlagBits[8] = {1, 2, 4, 8, 16, 32, 64, 128};
  const hn::FixedTag<uint16_t, 8> pairs;
  const hn::FixedTag<uint8_t, 16> octets;
  const auto one = hn::Set(pairs, 1);

  size_t done = 0;
  for (; done < frames.size() / kFrameSize; ++done) {
    const uint8_t* frame = &frames[done * kFrameSize];
    __builtin_prefetch(frame + kPrefetchDistance);
    if (LoadUnaligned<uint32_t>(frame) == kBarrierStart) break;
    const auto in = hn::BitCast(pairs, hn::LoadU(octets, frame));
    const auto flags = hn::Set(pairs, frame[15]);
    const auto flagged = hn::TestBit(flags, hn::Load(pairs, kFlagBits));
    const auto is_id = hn::TestBit(in, one);
    const auto has_second_byte = hn::FirstN(pairs, 7);
    const auto is_early = hn::And(hn::And(is_id, flagged), has_second_byte);

    const auto swapped = hn::Or(hn::ShiftLeft<8>(in), hn::ShiftRight<8>(in));
    const auto restored = hn::Or(in, hn::IfThenElseZero(flagged, one));
    const auto out = hn::IfThenElse(is_early, swapped, restored);
    hn::StoreU(hn::BitCast(octets, out), octets, bytes + done * kFramePayload);

    const auto id_byte = hn::IfThenElse(is_early, hn::Set(pairs, 0xff00), hn::Set(pairs, 0x00ff));
    const auto id_bytes = hn::BitCast(octets, hn::IfThenElseZero(is_id, id_byte));
    uint8_t mask[8];
    hn::StoreMaskBits(octets, hn::MaskFromVec(id_bytes), mask);
    id_masks[done] = LoadUnaligned<uint16_t>(mask);
  }
  return done;
}

}  // namespace etmprof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace etmprof {

// Highway's own dispatch lives in a shared library that takes 10 ms to load.
size_t UnpackFrames(Bytes frames, uint8_t* bytes, uint16_t* id_masks) {
#if HWY_ARCH_X86
  if (__builtin_cpu_supports("ssse3")) return N_SSSE3::Unpack(frames, bytes, id_masks);
#endif
  return HWY_STATIC_DISPATCH(Unpack)(frames, bytes, id_masks);
}

}  // namespace etmprof
#endif
