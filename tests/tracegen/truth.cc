#include "tests/tracegen/truth.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/bytes.h"
#include "io/error.h"

namespace tracegen {
namespace {

// A place is packed as 6 bits of binary and 26 of instruction.
constexpr int kInstructionBits = 26;

}  // namespace

size_t Truth::NumberOf(const GuestBinary& binary) {
  const size_t number = std::ranges::find(binaries_, &binary) - binaries_.begin();
  if (number == binaries_.size()) {
    if (number >= 64 || binary.code.size() / 4 >> kInstructionBits) {
      throw etmprof::Error("more than 64 binaries ran, or one has more than 256 MB of code");
    }
    binaries_.push_back(&binary);
    steps_.emplace_back(binary.code.size() / 4 + 1);
  }
  return number;
}

void Truth::Ran(const GuestBinary& binary, uint64_t start, uint64_t end) {
  std::vector<int64_t>& steps = steps_[NumberOf(binary)];
  const uint64_t position = binary.PositionOf(start);
  ++steps[position / 4];
  --steps[(position + end - start) / 4];
}

void Truth::Branched(Place from, Place to) {
  const auto pack = [this](Place place) {
    return NumberOf(*place.binary) << kInstructionBits |
           place.binary->PositionOf(place.address) / 4;
  };
  ++edges_[pack(from) << 32 | pack(to)];
}

std::map<uint64_t, uint64_t> Truth::CountsIn(const GuestBinary& binary) const {
  std::map<uint64_t, uint64_t> counts;
  const size_t number = std::ranges::find(binaries_, &binary) - binaries_.begin();
  if (number == binaries_.size()) return counts;
  uint64_t count = 0;
  for (size_t i = 0; i < steps_[number].size(); ++i) {
    count += steps_[number][i];
    if (count) counts[binary.AddressAt(4 * i)] = count;
  }
  return counts;
}

std::vector<Truth::Edge> Truth::Edges() const {
  const auto unpack = [this](uint32_t packed) {
    const GuestBinary* binary = binaries_[packed >> kInstructionBits];
    return Place{binary, binary->AddressAt(uint64_t{4} * (packed & ((1 << kInstructionBits) - 1)))};
  };
  std::vector<Edge> edges;
  for (const auto& [key, count] : std::map(edges_.begin(), edges_.end())) {
    edges.push_back({unpack(key >> 32), unpack(key), count});
  }
  return edges;
}

std::string Truth::Text() const {
  constexpr std::array kKinds = {"cond", "jump", "call", "ijump", "icall", "ret"};
  const auto number = [this](const GuestBinary* b) {
    return std::ranges::find(binaries_, b) - binaries_.begin();
  };
  std::string text = "etm-truth 1\n";
  for (const GuestBinary* binary : binaries_) {
    text += fmt::format("binary {} {} {:02x}{} {:x} {:x}\n", number(binary), binary->recorded_path,
                        fmt::join(etmprof::AsBytes(binary->build_id), ""),
                        binary->build_id.empty() ? "-" : "", binary->segments[0].address,
                        binary->segments[0].offset);
    for (const GuestBinary::Segment& segment : std::span(binary->segments).subspan(1))
      text +=
          fmt::format("segment {} {:x} {:x}\n", number(binary), segment.address, segment.offset);
  }
  for (const GuestBinary* binary : binaries_) {
    const auto counts = CountsIn(*binary);
    for (auto first = counts.begin(); first != counts.end();) {
      const auto ends_run = [](const auto& a, const auto& b) {
        return b.first != a.first + 4 || b.second != a.second;
      };
      auto last = std::adjacent_find(first, counts.end(), ends_run);
      if (last == counts.end()) --last;
      text += fmt::format("range {} {:x} {:x} {}\n", number(binary), first->first, last->first,
                          first->second);
      first = ++last;
    }
  }
  for (const auto& [from, to, count] : Edges()) {
    text += fmt::format("branch {} {:x} {} {:x} {} {}\n", number(from.binary), from.address,
                        number(to.binary), to.address, count,
                        kKinds.at(static_cast<size_t>(from.binary->BlockAt(from.address).kind)));
  }
  return text;
}

}  // namespace tracegen
