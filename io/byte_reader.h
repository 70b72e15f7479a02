#pragma once

#include <algorithm>

#include "io/bytes.h"
#include "io/error.h"

namespace etmprof {

class CutShort : public Error {
 public:
  using Error::Error;
};

// Reads bytes that came from outside, front to back. Reading past the end throws CutShort, which
// names `what`, a string that must outlive the reader.
class ByteReader {
 public:
  ByteReader(Bytes bytes, std::string_view what) : rest_(bytes), what_(what) {}

  Bytes rest() const { return rest_; }
  size_t size() const { return rest_.size(); }
  bool empty() const { return rest_.empty(); }

  // Checks `count * item_size` without overflow, so that a count can size an allocation afterwards.
  Bytes Take(uint64_t count, size_t item_size = 1) {
    if (count > rest_.size() / item_size) {
      throw CutShort("{} is cut short or damaged. Copy the file again from its source", what_);
    }
    const Bytes taken = rest_.first(count * item_size);
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  ByteReader& Skip(uint64_t count, size_t item_size = 1) {
    Take(count, item_size);
    return *this;
  }

  template <class T>
  T Read() {
    return LoadUnaligned<T>(Take(sizeof(T)).data());
  }
  uint8_t U8() { return Read<uint8_t>(); }
  uint16_t U16() { return Read<uint16_t>(); }
  uint32_t U32() { return Read<uint32_t>(); }
  uint64_t U64() { return Read<uint64_t>(); }

  // The text up to a NUL, or to the end if there is none.
  std::string_view CString() {
    const std::string_view text = AsText(Take(std::ranges::find(rest_, 0) - rest_.begin()));
    if (!empty()) Skip(1);
    return text;
  }

 private:
  Bytes rest_;
  std::string_view what_;
};

}  // namespace etmprof
