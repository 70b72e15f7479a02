// Where a packet starts depends on the size of the one before, and working out each size in turn
// would leave the CPU waiting. So vector instructions first find, for every byte, the size that a
// packet would have if it started there. Going from packet to packet is then one load, and
// that steps over the timing packets that follow too.
#include "etm/packets/path_batch.h"

#include <algorithm>
#include <cstring>

#include "etm/packets/tables.h"
#include "etm/packets/wide_vectors.h"

namespace etmprof {
namespace {

using Lanes = uint8_t __attribute__((vector_size(16)));

// A comparison gives all ones where it holds, which is also minus one.
Lanes Mask(auto comparison) { return reinterpret_cast<Lanes>(comparison); }
void Store(Lanes lanes, uint8_t* to) { std::memcpy(to, &lanes, sizeof lanes); }

// The size of a packet that starts at each byte, and the same only for timing packets. It is 0 for
// a packet that is left to PacketReader, whose Parse() this follows. It reads 20 bytes.
[[gnu::always_inline]] inline void MeasurePackets(const uint8_t* at, bool cycle_counts_commit,
                                                  uint8_t* sizes, uint8_t* timing_sizes) {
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

  const Lanes timing = ((is_among(0x10, 16) | is(0x88)) & 1) | (is_among(0x0c, 2) & 2) |
                       ((has_one | has_two) & Mask(ended[4] >= fields) & with_fields);
  Store(timing, timing_sizes);
  Store(timing | ((Mask(header >= kFirstAtomHeader) | is_among(0x90, 3)) & 1) |
            (is(0x95) & (3 - ended[1])) | (is(0x9a) & 5) | (is(0x9d) & 9),
        sizes);
}

// A hop is a packet, and the timing packets that follow it and start within its first four bytes.
constexpr size_t kHopReach = 3, kLongestHop = 9;

[[gnu::always_inline]] inline void MeasureHops(const uint8_t* sizes, const uint8_t* timing_sizes,
                                               uint8_t* hops, uint8_t* has_timing) {
  const auto size = LoadUnaligned<Lanes>(sizes);
  Lanes hop = size;
  for (uint8_t i = 1; i <= kHopReach; ++i)
    hop += Mask(hop == i) & LoadUnaligned<Lanes>(timing_sizes + i);
  Store(hop, hops);
  Store(Mask((hop != size) | (LoadUnaligned<Lanes>(timing_sizes) != 0)) & 1, has_timing);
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
[[gnu::always_inline]] inline size_t PathBatch::FindCuts(bool cycle_counts_commit, Bytes bytes) {
  // A block at a time, since the trace may soon have something else.
  std::array<uint8_t, kBlock + 4> padded, timing_sizes{}, hops, has_timing;
  const size_t end = std::min(kMostBytes, bytes.size() - std::min(bytes.size(), kLongestHop));
  Cut* cut = cuts_.data();
  uint64_t held = 0;  // The atoms of the last, unfinished byte.
  uint32_t atoms = 0;
  size_t first = 0, timing_packets = 0;
  for (bool goes_on = end > 0; goes_on;) {
    const uint8_t* block = &bytes[first];
    if (bytes.size() - first < padded.size()) {
      padded = {};
      block = static_cast<uint8_t*>(std::memcpy(padded.data(), block, bytes.size() - first));
    }
    const size_t size = std::min(kBlock - kHopReach, end - first);
    uint8_t* const sizes = &sizes_[first];
    for (size_t i = 0; i < size + kHopReach; i += sizeof(Lanes))
      MeasurePackets(block + i, cycle_counts_commit, sizes + i, &timing_sizes[i]);
    for (size_t i = 0; i < size; i += sizeof(Lanes))
      MeasureHops(sizes + i, &timing_sizes[i], &hops[i], &has_timing[i]);
    size_t at = 0;
    for (; at < size && hops[at]; at += hops[at]) {
      const Effect effect = kEffects[block[at]];
      const uint32_t used = atoms % 8;
      held |= uint64_t{effect.atom_bits} << used;
      std::memcpy(&atoms_[atoms / 8], &held, sizeof held);
      held >>= (used + effect.atom_count) & ~7U;
      atoms += effect.atom_count;
      *cut = {atoms, static_cast<uint32_t>(first + at)};
      cut += effect.is_address;
      timing_packets += has_timing[at];
    }
    first += at;
    goes_on = at >= size && first < end;
  }
  *cut = {atoms, static_cast<uint32_t>(first)};
  count_ = cut - cuts_.data();
  timing_packets_ = timing_packets;
  return first;
}

bool PathBatch::Scan(const TraceUnit& unit, Bytes bytes, PacketReader::Cursor& cursor) {
  first_offset_ = cursor.offset;
  first_ = bytes.data() + first_offset_;
  size_t size = WithWideVectors([&]() __attribute__((always_inline)) {
    return FindCuts(unit.cycle_counts_commit(), bytes.subspan(first_offset_));
  });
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

size_t PathBatch::LastAtomOffset(size_t i) const {
  size_t last = 0;
  for (size_t at = i ? cuts_[i - 1].offset : 0; at < cuts_[i].offset; at += sizes_[at]) {
    if (first_[at] >= kFirstAtomHeader) last = at;
  }
  return first_offset_ + last;
}

Packet PathBatch::PacketOf(size_t i) const {
  return {.type = Packet::Type::kAddress,
          .offset = first_offset_ + cuts_[i].offset,
          .size = CodeOf(LoadUnaligned<uint16_t>(first_ + cuts_[i].offset)).size(),
          .address = address(i)};
}

}  // namespace etmprof
