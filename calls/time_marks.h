#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "io/bytes.h"

namespace etmprof {

// A fragment's timestamps, or its cycle counts. Each mark belongs to the last atom before it, so
// its place is the number of atoms up to there. An exception counts as an atom.
class TimeMarks {
 public:
  void Add(uint64_t place, uint64_t step) {
    place = std::max(place, place_);  // It goes back only after a path that is lost.
    Put(place - std::exchange(place_, place));
    Put(step);
  }
  const std::string& bytes() const { return bytes_; }
  void clear() {
    bytes_.clear();
    place_ = 0;
  }

  // Looks one mark ahead.
  class Reader {
   public:
    static constexpr uint64_t kEnd = UINT64_MAX;

    explicit Reader(Bytes bytes = {}) : at_(bytes.data()), end_(at_ + bytes.size()) { Next(); }

    uint64_t place = 0, step = 0;  // The place is kEnd after the last.

    void Next() {
      const bool has_more = at_ != end_;
      place = has_more ? place + Take() : kEnd;
      step = has_more ? Take() : 0;
    }

   private:
    uint64_t Take() {
      uint64_t value = *at_ & 0x7f;
      for (int shift = 7; *at_++ & 0x80; shift += 7) value |= uint64_t{*at_ & 0x7fU} << shift;
      return value;
    }

    const uint8_t *at_, *end_;
  };

  void DropAfter(uint64_t place) {
    TimeMarks kept;
    for (Reader mark(AsBytes(bytes_)); mark.place <= place; mark.Next())
      kept.Add(mark.place, mark.step);
    *this = std::move(kept);
  }

 private:
  void Put(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
  }

  std::string bytes_;
  uint64_t place_ = 0;
};

}  // namespace etmprof
