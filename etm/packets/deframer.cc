#include "etm/packets/deframer.h"

#include <algorithm>
#include <utility>

#include "etm/packets/unpack_frames.h"

namespace etmprof {
namespace {

// Runs are copied in whole steps, which is quicker than exactly. Both ends leave room for that.
constexpr size_t kCopyStep = 64;
constexpr size_t kBatchFrames = 256;

void Grow(std::vector<uint8_t>& storage, size_t needed) {
  constexpr size_t kUsualMost = 512 << 10;
  if (needed > kUsualMost / 64) storage.reserve(kUsualMost);
  storage.resize(needed + kBatchFrames * kFrameSize);
}

}  // namespace

inline void Deframer::Append(const uint8_t* bytes, size_t count) {
  Stream& stream = streams_[id_];
  const size_t needed = stream.size + count + kCopyStep;
  if (needed > stream.storage.size()) [[unlikely]] {
    Grow(stream.storage, needed);
    if (!std::exchange(stream.is_listed, true))
      ids_.insert(std::ranges::lower_bound(ids_, id_), id_);
  }
  uint8_t* out = stream.storage.data() + stream.size;
  stream.size += count;
  size_t copied = 0;
  do {
    std::memcpy(out + copied, bytes + copied, kCopyStep);
    copied += kCopyStep;
  } while (copied < count);
}

size_t Deframer::Feed(Bytes frames) {
  std::array<uint8_t, kBatchFrames * kFramePayload + kCopyStep> bytes;
  std::array<uint16_t, kBatchFrames + 4> id_masks{};
  size_t read = 0;
  for (size_t count = kBatchFrames; count == kBatchFrames; read += count * kFrameSize) {
    const Bytes batch =
        frames.subspan(read, std::min(frames.size() - read, kBatchFrames * kFrameSize));
    count = UnpackFrames(batch, bytes.data(), id_masks.data());
    std::fill_n(&id_masks[count], 4, 0);

    size_t run_start = 0;
    for (size_t frame = 0; frame < count; frame += 4) {
      auto ids = LoadUnaligned<uint64_t>(reinterpret_cast<const uint8_t*>(&id_masks[frame]));
      for (; ids; ids &= ids - 1) {
        const size_t bit = std::countr_zero(ids);
        const size_t at = frame * kFramePayload + bit - bit / kFrameSize;
        Append(&bytes[run_start], at - run_start);
        id_ = bytes[at] >> 1;
        run_start = at + 1;
        if (keeps_marks_) [[unlikely]]
          streams_[id_].marks.emplace_back(streams_[id_].size, position_ + run_start);
      }
    }
    Append(&bytes[run_start], count * kFramePayload - run_start);
    position_ += count * kFramePayload;
  }
  return read;
}

void Deframer::DropFront(size_t id, size_t count) {
  Stream& stream = streams_[id];
  std::vector<Mark> marks = MarksOf(id, this->stream(id).subspan(count));
  stream.size -= count;
  std::copy_n(stream.storage.begin() + count, stream.size, stream.storage.begin());
  stream.marks = std::move(marks);
}

std::vector<Deframer::Mark> Deframer::MarksOf(size_t id, Bytes part) const {
  const Stream& stream = streams_[id];
  const int64_t start = part.data() - stream.storage.data();
  auto first = std::ranges::upper_bound(stream.marks, start, {}, &Mark::offset);
  if (first != stream.marks.begin()) --first;
  std::vector<Mark> marks(
      first, std::ranges::upper_bound(stream.marks, start + std::ssize(part), {}, &Mark::offset));
  for (Mark& mark : marks) mark.offset -= start;
  return marks;
}

void Deframer::Reset() {
  for (const uint8_t id : ids_) {
    streams_[id].size = 0;
    streams_[id].marks.clear();
  }
  id_ = kNoId;
}

}  // namespace etmprof
