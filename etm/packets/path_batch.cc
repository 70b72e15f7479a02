// Where a packet starts depends on the size of the one before, and working out each size in turn
// would leave the CPU waiting. So vector instructions first find, for every byte, the size that a
// packet would have if it started there. Going from packet to packet is then one load.
#include "etm/packets/path_batch.h"

#include <algorithm>
#include <cstring>

#include "etm/packets/tables.h"

namespace etmprof {
namespace {

using Lanes = uint8_t __attribute__((vector_size(16)));

// A comparison gives all ones where it holds, which is also minus one.
Lanes Mask(auto comparison) { return reinterpret_cast<Lanes>(comparison); }

// 0 for a packet that is left to PacketReader, whose Parse() this follows. It reads 20 bytes.
Lanes SizesAt(const uint8_t* at, bool cycle_counts_commit) {
  const auto header = LoadUnaligned<Lanes>(at);
  const auto is = [&](uint8_t value) { return Mask(header == value); };
  const auto is_among = [&](uint8_t first, uint8_t count) { return Mask(header - first < count); };

  // A field ends at a byte whose top bit is clear. These count such bytes.
  std::array<Lanes, 5> ended{};
  for (size_t i = 1; i < ended.size(); ++i)
    ended[i] = ended[i - 1] - Mask(LoadUnaligned<Lanes>(at + i) < 0x80);
  // A cycle count has three bytes at most.
  const Lanes has_one = is(0x02) | (cycle_counts_commit ? is(0x0f) : is(0x0e) & Mask(ended[3] > 0)),
              has_two = is(0x03) | (cycle_counts_commit ? is(0x0e) : Lanes{}),
              fields = (has_one & 1) | (has_two & 2);
  const Lanes with_fields =
      2 - Mask(ended[1] < fields) - Mask(ended[2] < fields) - Mask(ended[3] < fields);

  const Lanes is_alone =
      Mask(header >= kFirstAtomHeader) | is_among(0x10, 16) | is_among(0x90, 3) | is(0x88);
  return (is_alone & 1) | (is_among(0x0c, 2) & 2) | (is(0x95) & (3 - ended[1])) | (is(0x9a) & 5) |
         (is(0x9d) & 9) | ((has_one | has_two) & Mask(ended[4] >= fields) & with_fields);
}

struct Effect {
  uint32_t atom_bits;
  uint8_t atom_count;
  bool is_address;
  bool is_timing;
};

constexpr auto kEffects = [] {
  std::array<Effect, 256> table{};
  for (size_t header = 0; header < table.size(); ++header) {
    const auto [bits, count] = kAtomPatterns[header];
    table[header] = {bits, static_cast<uint8_t>(count), kAddressCodes[header].size() != 0,
                     header < 0x20 || header == 0x88};
  }
  return table;
}();

}  // namespace

// Returns how many bytes it read.
size_t PathBatch::FindCuts(const TraceUnit& unit, Bytes bytes) {
  constexpr size_t kBlock = 256, kLookahead = 32;
  const size_t end = std::min(kMostBytes, bytes.size() - std::min(bytes.size(), kLookahead));
  const bool commits = unit.cycle_counts_commit();
  const uint8_t* const packets = bytes.data();
  uint8_t* const sizes = sizes_.data();
  Cut* cut = cuts_.data();
  uint64_t held = 0;  // The atoms of the last, unfinished byte.
  uint32_t atoms = 0;
  size_t at = 0, last_atom = 0, timing_packets = 0;
  // A block at a time, since the trace may soon have something else.
  for (size_t block_end = 0; at >= block_end && at < end;) {
    block_end = std::min(end, at + kBlock);
    for (size_t from = at; from < block_end; from += sizeof(Lanes)) {
      const Lanes some = SizesAt(packets + from, commits);
      std::memcpy(&sizes[from], &some, sizeof some);
    }
    for (; at < block_end && sizes[at]; at += sizes[at]) {
      const Effect effect = kEffects[packets[at]];
      const uint32_t used = atoms % 8;
      held |= uint64_t{effect.atom_bits} << used;
      std::memcpy(&atoms_[atoms / 8], &held, sizeof held);
      held >>= (used + effect.atom_count) & ~7U;
      atoms += effect.atom_count;
      if (__builtin_unpredictable(effect.atom_count != 0)) last_atom = at;
      *cut = {atoms, static_cast<uint16_t>(at), static_cast<uint16_t>(last_atom)};
      cut += effect.is_address;
      timing_packets += effect.is_timing;
    }
  }
  *cut = {atoms, 0, static_cast<uint16_t>(last_atom)};
  count_ = cut - cuts_.data();
  timing_packets_ = timing_packets;
  return at;
}

bool PathBatch::Scan(const TraceUnit& unit, Bytes bytes, PacketReader::Cursor& cursor) {
  first_offset_ = cursor.offset;
  first_ = bytes.data() + first_offset_;
  size_t size = FindCuts(unit, bytes.subspan(first_offset_));
  const bool is_full = size >= kMostBytes;
  // A path that two batches share takes the slow way, so the last one waits if it is short.
  if (is_full && count_ && cuts_[count_ - 1].offset > kMostBytes / 2) {
    cuts_[count_] = cuts_[count_ - 1];
    size = cuts_[count_].offset + PacketOf(count_ - 1).size;
  }
  cursor.offset += size_ = size;

  uint64_t* newest = std::ranges::reverse_copy(cursor.history, addresses_.data()).out - 1;
  for (const Cut& cut : std::span(cuts_).first(count_)) {
    const uint8_t* const header = first_ + cut.offset;
    const AddressForm& form = CodeOf(LoadUnaligned<uint16_t>(header)).form();
    newest[1] = form.Address(LoadUnaligned<uint64_t>(header + 1), newest[-form.age]);
    ++newest;
  }
  cursor.history = {newest[0], newest[-1], newest[-2]};
  return is_full;
}

std::span<const PathBatch::Timing> PathBatch::FindTimings() {
  size_t count = 0;
  uint32_t atoms = 0;
  for (size_t at = 0; timing_packets_ && at < size_; at += sizes_[at]) {
    const Effect effect = kEffects[first_[at]];
    timings_[count] = {atoms, static_cast<uint16_t>(at), first_[at]};
    atoms += effect.atom_count;
    count += effect.is_timing;
  }
  return std::span(timings_).first(count);
}

Packet PathBatch::PacketOf(size_t i) const {
  return {.type = Packet::Type::kAddress,
          .offset = first_offset_ + cuts_[i].offset,
          .size = CodeOf(LoadUnaligned<uint16_t>(first_ + cuts_[i].offset)).size(),
          .address = address(i)};
}

}  // namespace etmprof
