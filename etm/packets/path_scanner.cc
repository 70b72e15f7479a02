// The loop has no branch that depends on a packet's form, since a CPU cannot predict those. One
// word test finds the end of the atoms, and a table of masks builds the address.
#include "etm/packets/path_scanner.h"

namespace etmprof {
namespace {

// For each of the word's bytes, its top bit if it is no atom packet: those have both top bits set.
uint64_t NonAtoms(uint64_t word) { return ~(word & word << 1) & 0x8080808080808080; }

constexpr uint8_t kShortAddressHeader = 0x95;
constexpr auto kShortestSizes = [] {
  std::array<uint8_t, 256> sizes{};
  for (size_t header = 0; header < sizes.size(); ++header)
    sizes[header] = kAddressForms[header][0].size;
  return sizes;
}();

}  // namespace

std::span<const ScannedPath> PathScanner::Scan(Bytes bytes, PacketReader::Cursor& cursor) {
  constexpr size_t kLookahead = 2 * sizeof(uint64_t);
  if (bytes.size() <= kLookahead) return {};
  const uint8_t* const data = bytes.data();
  const size_t end = bytes.size() - kLookahead;

  ScannedPath* const first = &paths_[kHistory];
  for (size_t age = 0; age < kHistory; ++age) (first - 1 - age)->next = cursor.history[age];
  ScannedPath* out = first;
  size_t start = cursor.offset;
  for (; start < end && out != paths_.data() + paths_.size(); ++out) {
    const auto prefix = LoadUnaligned<uint64_t>(data + start);
    size_t at = start;
    uint64_t others = NonAtoms(prefix);
    if (!others) [[unlikely]] {
      while (!others && (at += sizeof prefix) < end)
        others = NonAtoms(LoadUnaligned<uint64_t>(data + at));
      if (!others) break;
    }
    at += std::countr_zero(others) / 8;

    const auto payload = LoadUnaligned<uint64_t>(data + at + 1);
    const uint8_t header = data[at];
    const AddressForm& form = FormOf(header, payload);
    if (!form.size) [[unlikely]]
      break;
    *out = {form.Address(payload, (out - 1 - form.age)->next), prefix, start, at - start};
    // The next turn waits for this, so it does not go through the form.
    start = at + kShortestSizes[header] + ((header == kShortAddressHeader) & payload >> 7);
  }
  cursor = {start, {out[-1].next, out[-2].next, out[-3].next}};
  return {first, out};
}

}  // namespace etmprof
