// Atom and address packets, nearly all of any trace, as tables indexed by the header byte.
#pragma once

#include <array>
#include <cstdint>

namespace etmprof {

// Every byte from here up is a whole atom packet.
inline constexpr uint8_t kFirstAtomHeader = 0xc0;

struct AtomPattern {
  uint32_t bits;  // Bit 0 is the oldest; 1 is taken.
  uint32_t count;

  constexpr bool EndsTaken() const { return count && bits >> (count - 1); }
};

inline constexpr auto kAtomPatterns = [] {
  std::array<AtomPattern, 256> table{};
  for (uint32_t taken = 3; taken <= 23; ++taken) {  // Format 6: a run of taken, then one more.
    table[0xc0 + taken - 3] = {(2U << taken) - 1, taken + 1};
    table[0xe0 + taken - 3] = {(1U << taken) - 1, taken + 1};
  }
  for (uint32_t bits = 0; bits < 2; ++bits) table[0xf6 + bits] = {bits, 1};
  for (uint32_t bits = 0; bits < 4; ++bits) table[0xd8 + bits] = {bits, 2};
  for (uint32_t bits = 0; bits < 8; ++bits) table[0xf8 + bits] = {bits, 3};
  table[0xdc] = {0b1110, 4};
  table[0xdd] = {0b0000, 4};
  table[0xde] = {0b1010, 4};
  table[0xdf] = {0b0101, 4};
  table[0xf5] = {0b11110, 5};
  table[0xd5] = {0b00000, 5};
  table[0xd6] = {0b01010, 5};
  table[0xd7] = {0b10101, 5};
  return table;
}();

// The last three addresses, newest first. Address packets send only what differs from one of them.
using AddressHistory = std::array<uint64_t, 3>;

// How to make an address from the eight bytes after a header, whichever form it has, with no
// branch. The first payload byte holds address bits 8:2, and the second holds bits from 9 up.
struct alignas(32) AddressForm {
  uint64_t kept = 0;  // Bits that come from the history.
  uint64_t upper = 0;
  uint32_t second = 0;
  uint32_t first = 0;
  uint8_t age = 0;   // Of the address in the history that it builds on.
  uint8_t size = 0;  // With the header. 0 if the header is no such address packet.

  uint64_t Address(uint64_t payload, uint64_t earlier) const {
    return (earlier & kept) | (payload & first) << 2 | (payload & second) << 1 | (payload & upper);
  }
};

// For word-aligned addresses without a context. A short address is a byte longer if the top bit of
// its first payload byte is set, so that bit is part of the index.
inline constexpr auto kAddressForms = [] {
  std::array<std::array<AddressForm, 2>, 256> table{};
  for (const int more : {0, 1}) {
    for (uint8_t age = 0; age < 3; ++age) {
      table[0x90 + age][more] = {.kept = ~0ULL, .age = age, .size = 1};
    }
    table[0x9a][more] = {
        .kept = ~0ULL << 32, .upper = 0xffff0000, .second = 0x7f00, .first = 0x7f, .size = 5};
    table[0x9d][more] = {.upper = ~0ULL << 16, .second = 0x7f00, .first = 0x7f, .size = 9};
  }
  table[0x95][0] = {.kept = ~0ULL << 9, .first = 0x7f, .size = 2};
  table[0x95][1] = {.kept = ~0ULL << 17, .second = 0xff00, .first = 0x7f, .size = 3};
  return table;
}();

inline const AddressForm& FormOf(uint8_t header, uint64_t payload) {
  return kAddressForms[header][payload >> 7 & 1];
}

}  // namespace etmprof
