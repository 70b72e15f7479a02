#include "etm/packets/packet_reader.h"

#include <algorithm>
#include <utility>

namespace etmprof {

using enum Packet::Type;

uint64_t PacketReader::Fixed(size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i, ++cursor_.offset) {
    if (!done()) value |= uint64_t{bytes_[cursor_.offset]} << 8 * i;
  }
  return value;
}

// Seven bits a byte, the top bit saying that more follow.
uint64_t PacketReader::Continued(int max_bytes) {
  uint64_t value = 0;
  for (int i = 0; i < max_bytes; ++i) {
    const uint64_t byte = Byte();
    value |= (byte & 0x7f) << 7 * i;
    if (byte < 0x80) return value;
  }
  is_overlong_ = true;
  return value;
}

Packet PacketReader::Next() {
  Packet packet{.offset = cursor_.offset};
  packet.type = synced_ ? Parse(packet) : SkipToAsync();
  if (std::exchange(is_overlong_, false)) packet.type = kBad;
  if (cursor_.offset > bytes_.size()) {  // The stream ends inside the packet.
    cursor_.offset = packet.offset;
    packet.type = SkipToAsync();
  } else if (packet.type == kBad) {
    cursor_.offset = packet.offset + 1;
    synced_ = false;
  }
  packet.size = cursor_.offset - packet.offset;
  return packet;
}

Packet::Type PacketReader::SkipToAsync() {
  const std::string_view rest = AsText(bytes_).substr(cursor_.offset);
  const std::string_view skipped = rest.substr(0, rest.find(kAsyncPacket));
  cursor_.offset += skipped.size();
  synced_ = true;
  const bool is_padding = skipped.find_first_not_of("\0\x70", 0, 2) == std::string_view::npos;
  return is_padding ? kPadding : kUnsynced;
}

Packet::Type PacketReader::Parse(Packet& packet) {
  const uint8_t header = Byte();
  if (header >= kFirstAtomHeader) {
    packet.atom_bits = kAtomPatterns[header].bits;
    packet.atom_count = kAtomPatterns[header].count;
    return kAtoms;
  }
  switch (header) {
    case 0x00: return ParseExtension();
    case 0x01: return ParseTraceInfo(packet);
    case 0x02:
    case 0x03:
      packet.timestamp = ParseTimestamp();
      if (header & 1) Continued(3);  // A cycle count.
      return kTimestamp;
    case 0x04: return kTraceOn;
    case 0x06: return ParseException(packet);
    case 0x07: return unit_.is_ete() ? kBad : kExceptionReturn;
    case 0x0c ... 0x1f: packet.cycles = ParseCycleCount(header); return kCycleCount;
    case 0x70: return kPadding;
    case 0x71 ... 0x7f:        // An event.
    case 0x80: return kOther;  // The same context as before.
    case 0x88: return kTimestampMarker;
    case 0x81: packet.context = ParseContext(); return kContext;
    case 0x82:
    case 0x83:
    case 0x85:
    case 0x86:
      ParseAddress(header < 0x85 ? 0x9a : 0x9d, header == 0x83 || header == 0x86, packet);
      packet.context = ParseContext();
      return kAddress;
    case 0x90 ... 0x92:
    case 0x95:
    case 0x9a:
    case 0x9d: ParseAddress(header, false, packet); return kAddress;
    case 0x96:
    case 0x9b:
    case 0x9e: ParseAddress(header - 1, true, packet); return kAddress;
    default: return unit_.is_ete() ? ParseEte(header, packet) : kBad;
  }
}

Packet::Type PacketReader::ParseEte(uint8_t header, Packet& packet) {
  switch (header) {
    case 0x09: cursor_.offset += 9; return kOther;  // Instrumentation.
    case 0x0a:
    case 0x0b: return kTransaction;
    case 0xb0 ... 0xb2: ParseAddress(header - 0x20, false, packet); return kSourceAddress;
    case 0xb4 ... 0xb9:
      ParseAddress(std::array<uint8_t, 3>{0x95, 0x9a, 0x9d}[(header - 0xb4) / 2], header & 1,
                   packet);
      return kSourceAddress;
    default: return kBad;
  }
}

Packet::Type PacketReader::ParseExtension() {
  switch (Byte()) {
    case 0x03: return kDiscard;
    case 0x05: return kOverflow;
    case 0x00: break;
    default: return kBad;
  }
  // Drivers and formatters pad with zeros, so an A-sync may have too many, or never come.
  size_t zeros = 2;
  for (; !done() && bytes_[cursor_.offset] == 0; ++cursor_.offset) ++zeros;
  if (done()) return kPadding;
  return Byte() == 0x80 && zeros >= kAsyncPacket.size() - 1 ? kAsync : kBad;
}

Packet::Type PacketReader::ParseTraceInfo(Packet& packet) {
  constexpr uint64_t kSpeculationDepth = 4, kCycleThreshold = 8, kLastField = 16;
  const uint64_t fields = Continued(5);
  for (uint64_t field = 1; field <= kLastField; field <<= 1) {
    const uint64_t value = fields & field ? Continued(5) : 0;
    if (field == kSpeculationDepth && value > unit_.idr8) return kBad;
    if (field == kCycleThreshold) packet.cycles = cycle_threshold_ = value;
  }
  cursor_.history = {};
  timestamp_ = 0;
  return kTraceInfo;
}

Packet::Type PacketReader::ParseException(Packet& packet) {
  constexpr uint8_t kResetType = 0x00, kFailedTransactionType = 0x18;
  const uint8_t info = Byte();
  const uint8_t type = info >> 1 & 0x1f;
  if (unit_.is_ete() && (type == kResetType || type == kFailedTransactionType)) {
    Byte();  // These two have an unknown address, in one byte.
    Remember(0);
    return type == kResetType ? kReset : kTransaction;
  }
  if (info & 0x80) Byte();
  packet.stopped_at_target = (info & 0x41) == 0x40;
  return kException;
}

// A Thumb address has the form of the aligned one, with its low bits sent one place further down.
void PacketReader::ParseAddress(uint8_t aligned_header, bool is_thumb, Packet& packet) {
  const AddressCode code = CodeOf(aligned_header | (done() ? 0 : bytes_[cursor_.offset] << 8));
  const AddressForm& form = code.form();
  const uint64_t payload = Fixed(code.size() - 1);
  uint64_t address = form.Address(payload, cursor_.history[form.age]);
  if (is_thumb) {
    const uint64_t kept = form.sent >> 16 ? form.kept : static_cast<int64_t>(form.kept) >> 1;
    address = (cursor_.history[0] & kept) | (payload & 0x7f) << 1 | (payload & ~0xffULL);
  }
  Remember(address);
  packet.address = {address};
  packet.is_thumb = is_thumb;
}

// Only the low bits that changed are sent. A ninth byte has eight of them.
uint64_t PacketReader::ParseTimestamp() {
  bool more = true;
  for (int shift = 0; more; shift += 7) {
    const uint64_t byte = Byte();
    const uint64_t mask = shift < 56 ? 0x7f : 0xff;
    timestamp_ = (timestamp_ & ~(mask << shift)) | (byte & mask) << shift;
    more = byte > mask;
  }
  return timestamp_;
}

// There are three formats. The bits that are passed over commit speculation.
std::optional<uint32_t> PacketReader::ParseCycleCount(uint8_t header) {
  if (header >= 0x10) return cycle_threshold_ + (header & 3);
  if (header < 0x0e) return cycle_threshold_ + (Byte() & 15);
  if (unit_.cycle_counts_commit()) Continued(5);
  return header == 0x0e ? std::optional<uint32_t>(cycle_threshold_ + Continued(3)) : std::nullopt;
}

uint64_t PacketReader::TimestampAt(size_t offset) {
  const size_t later = std::exchange(cursor_.offset, offset + 1);
  ParseTimestamp();
  cursor_.offset = later;
  return timestamp_;
}

std::optional<uint32_t> PacketReader::CycleCountAt(size_t offset) {
  const size_t later = std::exchange(cursor_.offset, offset + 1);
  const std::optional<uint32_t> cycles = ParseCycleCount(bytes_[offset]);
  cursor_.offset = later;
  return cycles;
}

Context PacketReader::ParseContext() {
  const uint8_t info = Byte();
  Context context{.exception_level = static_cast<uint8_t>(info & 3),
                  .is_aarch64 = (info & 0x10) != 0};
  if (info & 0x40) context.vmid = Fixed(unit_.vmid_bytes());
  if (info & 0x80) context.context_id = Fixed(unit_.context_id_bytes());
  return context;
}

}  // namespace etmprof
