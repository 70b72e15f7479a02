#include "etm/packets/path_scanner.h"

#include "etm/packets/wide_vectors.h"

namespace etmprof {

namespace {

// Compilers turn each loop into vector instructions. It reads 9 bytes past `size`, and
// writes 8.
[[gnu::always_inline]] inline void MeasurePaths(const uint8_t* __restrict bytes, size_t size,
                                                uint8_t* __restrict shapes,
                                                uint8_t* __restrict lengths) {
  constexpr uint8_t kAtom = PathScanner::kAtom, kRepeats = PathScanner::kRepeats;
  const auto where = [](bool holds, uint8_t value) -> uint8_t { return holds ? value : 0; };
  for (size_t i = 0; i < size + 8; ++i) {
    const uint8_t header = bytes[i], age = header - 0x90;
    shapes[i] = where(header >= kFirstAtomHeader, kAtom) | where(age < 3, kRepeats + age) |
                where(header == 0x95, 2 + (bytes[i + 1] >> 7)) | where(header == 0x9a, 5) |
                where(header == 0x9d, 9);
  }
  std::fill_n(&shapes[size + 8], 4, 0);
  // A shape that is all atoms so far takes in what follows them, which doubles its reach.
  for (size_t i = 0; i < size + 8; ++i) shapes[i] += where(shapes[i] == kAtom, shapes[i + 1]);
  for (size_t i = 0; i < size + 8; ++i) shapes[i] += where(shapes[i] == 2 * kAtom, shapes[i + 2]);
  for (size_t i = 0; i < size + 8; ++i) {
    const uint8_t shape = shapes[i] + where(shapes[i] == 4 * kAtom, shapes[i + 4]);
    const uint8_t atoms = shape / kAtom, address = shape % kAtom;
    shapes[i] = shape;
    lengths[i] = where((address != 0) & (atoms <= PathScanner::kMostAtomPackets),
                       atoms + (address >= kRepeats ? uint8_t{1} : address));
  }
}

}  // namespace

constinit decltype(PathScanner::kShapes) PathScanner::kShapes = [] {
  std::remove_const_t<decltype(kShapes)> shapes{};
  for (uint8_t atoms = 0; atoms <= kMostAtomPackets; ++atoms) {
    const std::array<uint8_t, kAddressForms.size()> addresses = {
        kRepeats, kRepeats + 1, kRepeats + 2, 2, 3, 5, 9};
    for (size_t form = 0; form < addresses.size(); ++form) {
      shapes[atoms * kAtom + addresses[form]] = {
          kAddressForms[form], (uint64_t{1} << 8 * atoms) - 1, static_cast<uint8_t>(atoms + 1)};
    }
  }
  return shapes;
}();

void PathScanner::MeasureFrom(size_t offset) {
  first_ = offset;
  // With the eight bytes that it looks ahead, a step is a whole number of vectors.
  size_ = std::min(kStep - 8, bytes_.size() - kLookahead - offset);
  WithWideVectors([this]() __attribute__((always_inline)) {
    MeasurePaths(&bytes_[first_], size_, shapes_.data(), lengths_.data());
  });
}

Bytes PathScanner::LongRunAt(size_t offset) const {
  const Bytes rest = bytes_.first(bytes_.size() - kLookahead).subspan(offset);
  const auto end = std::ranges::find_if(rest, [](uint8_t byte) { return byte < kFirstAtomHeader; });
  const bool is_long = end != rest.end() && end - rest.begin() > kMostAtomPackets;
  return rest.first(is_long ? end - rest.begin() : 0);
}

}  // namespace etmprof
