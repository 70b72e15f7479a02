#include "spe/record_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace etmprof {

namespace {

constexpr uint8_t kPadding = 0x00, kEnd = 0x01, kExtended = 0x20, kFirstWithPayload = 0x40,
                  kTimestamp = 0x71;
constexpr uint8_t kOwnAddress = 0xb0, kTarget = 0xb1, kPreviousTarget = 0xb4;

constexpr uint8_t kEvents = 0x42, kContext = 0x64;

size_t PayloadSizeOf(uint8_t header) { return size_t{1} << (header >> 4 & 3); }

// The top byte says at which level it ran, and the kernel's addresses have ones there.
RuntimeAddress AddressIn(uint64_t payload) {
  return {static_cast<uint64_t>(static_cast<int64_t>(payload << 8) >> 8)};
}

}  // namespace

std::string SpeRecord::Text() const {
  constexpr std::array kOperations = {"operation", "load or store", "branch", "unknown operation"};
  std::string text =
      fmt::format("{} at {:x}", kOperations[static_cast<size_t>(operation)], address.value);
  if (target) text += fmt::format(" to {:x}", target->value);
  if (previous_target) text += fmt::format(" after {:x}", previous_target->value);
  if (!is_retired()) text += ", not retired";
  if (!is_taken()) text += ", not taken";
  if (is_mispredicted()) text += ", mispredicted";
  if (context) text += fmt::format(", thread {}", context);
  if (timestamp) text += fmt::format(", timestamp {}", timestamp);
  return text;
}

inline void SpeRecordReader::SkipPadding() {
  while (at_ + 8 <= bytes_.size()) {
    const auto word = LoadUnaligned<uint64_t>(&bytes_[at_]);
    at_ += std::countr_zero(word) / 8;
    if (word) return;
  }
  while (at_ < bytes_.size() && bytes_[at_] == kPadding) ++at_;
}

// A header gives its payload's size, so packets that are not known here are passed over.
inline SpeRecordReader::Outcome SpeRecordReader::Parse(SpeRecord& record) {
  SkipPadding();
  record = {.offset = at_};
  bool has_address = false, is_damaged = false;
  while (at_ < bytes_.size()) {
    uint8_t header = bytes_[at_];
    if (header == kPadding) {
      SkipPadding();
      continue;
    }
    ++at_;
    bool is_known = true;
    if ((header & ~3) == kExtended && at_ < bytes_.size()) {  // It has the high bits of an index.
      is_known = header == kExtended;
      header = bytes_[at_++];
      if (header == kPadding) continue;  // Early drafts aligned so, with padding.
    }
    if (header < kFirstWithPayload) {
      if (header == kEnd) return has_address && !is_damaged ? Outcome::kWhole : Outcome::kDamaged;
      is_damaged = true;
      continue;
    }
    const size_t size = PayloadSizeOf(header);
    if (size > bytes_.size() - at_) break;
    uint64_t payload = 0;
    if (bytes_.size() - at_ >= sizeof payload) [[likely]] {
      payload = LoadUnaligned<uint64_t>(&bytes_[at_]) & UINT64_MAX >> (64 - 8 * size);
    } else {
      std::memcpy(&payload, &bytes_[at_], size);
    }
    at_ += size;
    switch (is_known ? header : kPadding) {
      case kOwnAddress:
        is_damaged |= std::exchange(has_address, true);
        record.address = AddressIn(payload);
        break;
      case kTarget: record.target = AddressIn(payload); break;
      case kPreviousTarget: record.previous_target = AddressIn(payload); break;
      case 0x42:
      case 0x52:
      case 0x62:
      case 0x72: record.events = payload; break;
      case 0x48 ... 0x4a: record.operation = static_cast<SpeRecord::Operation>(header & 3); break;
      case 0x64:  // CONTEXTIDR_EL1. A kernel that runs at EL2 writes the other one.
        if (!record.context) record.context = payload;
        break;
      case 0x65:
        if (payload) record.context = payload;
        break;
      case kTimestamp:
        record.timestamp = payload;
        return has_address && !is_damaged ? Outcome::kWhole : Outcome::kDamaged;
      default: break;
    }
  }
  at_ = bytes_.size();
  return record.offset == at_ ? Outcome::kEnd : Outcome::kDamaged;
}

[[gnu::always_inline]] inline bool SpeRecordReader::Take(const Shape& shape, SpeRecord& record) {
  if (!shape.size || bytes_.size() - at_ < Shape::kSize + sizeof(uint64_t)) return false;
  const uint8_t* const first = &bytes_[at_];
  __builtin_prefetch(&bytes_[std::min(at_ + 2048, bytes_.size() - 1)]);
  const auto word = [](const uint8_t* at) { return LoadUnaligned<uint64_t>(at); };
  uint64_t differences = 0;
  for (size_t i = 0; i < Shape::kSize; i += sizeof(uint64_t))
    differences |= (word(first + i) & word(&shape.mask[i])) ^ word(&shape.pattern[i]);
  if (differences) return false;
  record = {.offset = at_,
            .address = AddressIn(word(first + shape.address.offset)),
            .operation = shape.operation,
            .events = shape.events.In(first),
            .context = static_cast<uint32_t>(shape.context.In(first)),
            .timestamp = shape.timestamp.In(first)};
  if (shape.target.mask) record.target = AddressIn(word(first + shape.target.offset));
  if (shape.previous_target.mask) [[unlikely]]
    record.previous_target = AddressIn(word(first + shape.previous_target.offset));
  at_ += shape.size;
  return true;
}

// From the whole record that was just parsed, if it has only the usual packets.
void SpeRecordReader::LearnShape(const SpeRecord& record) {
  const Bytes bytes = bytes_.subspan(record.offset, at_ - record.offset);
  if (bytes.size() > Shape::kSize) return;
  Shape shape{.size = bytes.size(), .operation = record.operation};
  for (size_t at = 0; at < bytes.size();) {
    const uint8_t header = shape.pattern[at] = bytes[at];
    shape.mask[at++] = 0xff;
    if (header <= kEnd) continue;
    const bool is_context = (header & ~1) == kContext, is_events = (header & 0xcf) == kEvents;
    if (header < kFirstWithPayload || (is_context && shape.context.mask)) return;
    const Field payload{at, UINT64_MAX >> (64 - 8 * PayloadSizeOf(header))};
    if (header == kOwnAddress) shape.address = payload;
    if (header == kTarget) shape.target = payload;
    if (header == kPreviousTarget) shape.previous_target = payload;
    if (header == kTimestamp) shape.timestamp = payload;
    if (is_context) shape.context = payload;
    if (is_events) shape.events = payload;
    at += PayloadSizeOf(header);
  }
  shapes_[static_cast<size_t>(record.operation)] = shape;
}

// There is no sync packet, so after damage only the next record that is whole shows where we are.
[[gnu::noinline]] bool SpeRecordReader::NextOfAnyShape(SpeRecord& record) {
  SkipPadding();
  for (const Shape& shape : shapes_) {
    if (Take(shape, record)) return true;
  }
  Outcome outcome = Parse(record);
  for (; outcome == Outcome::kDamaged; outcome = Parse(record))
    damaged_bytes_ += at_ - record.offset;
  if (outcome == Outcome::kWhole) LearnShape(record);
  return outcome == Outcome::kWhole;
}

[[gnu::always_inline]] bool SpeRecordReader::Next(SpeRecord& record) {
  if (Take(shapes_[static_cast<size_t>(SpeRecord::Operation::kBranch)], record)) [[likely]]
    return true;
  SpeRecord other;  // So that the caller's can stay in registers.
  const bool is_whole = NextOfAnyShape(other);
  record = other;
  return is_whole;
}

}  // namespace etmprof
