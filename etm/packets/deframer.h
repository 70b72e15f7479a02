#pragma once

#include <array>
#include <vector>

#include "io/bytes.h"
#include "recording/coresight/trace_unit.h"

namespace etmprof {

// Splits the CoreSight frames of one chunk into a stream for each trace ID. The format is in the
// CoreSight Architecture Specification (Arm IHI 0029), "Trace Formatter".
class Deframer {
 public:
  // Besides the real IDs, there are padding (0), reserved ones, and this for data
  // that comes before the first ID.
  static constexpr size_t kNoId = 128;
  static constexpr size_t kStreams = 129;
  static bool IsRealId(size_t id) { return id >= kFirstTraceId && id <= kLastTraceId; }

  // From `offset` on, a stream's bytes lay at about `position` among those of all streams.
  struct Mark {
    int64_t offset;
    uint64_t position;
  };

  explicit Deframer(bool keeps_marks = false) : keeps_marks_(keeps_marks) {}

  // Appends to the streams, and returns how many bytes it read: all the whole frames, or those
  // before a barrier.
  size_t Feed(Bytes frames);

  Bytes stream(size_t id) const { return {streams_[id].storage.data(), streams_[id].size}; }
  // Those that may have bytes, in order.
  std::span<const uint8_t> ids() const { return ids_; }
  void DropFront(size_t id, size_t count);
  // Those that place this part of a stream, with offsets from its start.
  std::vector<Mark> MarksOf(size_t id, Bytes part) const;

  // Forgets the streams and the current ID, and keeps the storage.
  void Reset();

 private:
  struct Stream {
    std::vector<uint8_t> storage;
    size_t size = 0;
    std::vector<Mark> marks;
    bool is_listed = false;
  };

  void Append(const uint8_t* bytes, size_t count);

  std::array<Stream, kStreams> streams_;
  std::vector<uint8_t> ids_;
  size_t id_ = kNoId;
  const bool keeps_marks_;
  uint64_t position_ = 0;
};

}  // namespace etmprof
