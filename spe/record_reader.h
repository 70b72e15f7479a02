// The records of Arm's Statistical Profiling Extension: Arm ARM (DDI 0487), "Statistical Profiling
// Extension Sample Record Specification".

#pragma once

#include <array>
#include <optional>
#include <string>

#include "io/address.h"
#include "io/bytes.h"

namespace etmprof {

// One sampled operation, reduced to what a profile of branches needs.
struct SpeRecord {
  enum class Operation : uint8_t { kOther, kLoadOrStore, kBranch, kUnknown };

  size_t offset = 0;
  RuntimeAddress address;
  std::optional<RuntimeAddress> target, previous_target;
  Operation operation = Operation::kUnknown;
  uint64_t events = 0;
  uint32_t context = 0;    // The thread, or 0.
  uint64_t timestamp = 0;  // Or 0.

  // Otherwise it was on a path that the CPU had guessed wrongly.
  bool is_retired() const { return events >> 1 & 1; }
  bool is_taken() const { return !(events >> 6 & 1); }
  bool is_mispredicted() const { return events >> 7 & 1; }

  std::string Text() const;
};

class SpeRecordReader {
 public:
  explicit SpeRecordReader(Bytes bytes) : bytes_(bytes) {}

  // False at the end. A record that is cut short there is left out, as damaged ones are.
  bool Next(SpeRecord& record);
  // Of such records, so far.
  size_t damaged_bytes() const { return damaged_bytes_; }

 private:
  enum class Outcome { kWhole, kDamaged, kEnd };

  // Where a payload is in its record. One that is absent has no mask, and reads as 0.
  struct Field {
    size_t offset = 0;
    uint64_t mask = 0;

    uint64_t In(const uint8_t* record) const {
      return LoadUnaligned<uint64_t>(record + offset) & mask;
    }
  };
  // A core lays all records of one kind out alike, so most need no parsing.
  struct Shape {
    static constexpr size_t kSize = 64;

    // All but the payloads.
    std::array<uint8_t, kSize> mask{}, pattern{};
    Field address, target, previous_target, events, context, timestamp;
    size_t size = 0;  // 0 if it is of no use.
    SpeRecord::Operation operation{};
  };

  bool Take(const Shape& shape, SpeRecord& record);
  bool NextOfAnyShape(SpeRecord& record);
  void LearnShape(const SpeRecord& record);
  Outcome Parse(SpeRecord& record);
  void SkipPadding();

  const Bytes bytes_;
  size_t at_ = 0, damaged_bytes_ = 0;
  std::array<Shape, 4> shapes_;  // Of the last record of each operation.
};

}  // namespace etmprof
