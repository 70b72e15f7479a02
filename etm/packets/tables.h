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
struct AddressForm {
  uint64_t kept = 0;  // Bits that come from the history.
  uint64_t sent = 0;  // Bits of the payload that count.
  uint8_t age = 0;    // Of the address in the history that it builds on.

  uint64_t Address(uint64_t payload, uint64_t earlier) const {
    // The sum moves the first byte two places up and the second one place, and leaves the rest.
    const uint64_t bits = payload & sent;
    return (earlier & kept) | (bits + (bits & 0xffff) + 2 * (bits & 0xff));
  }
};

// For word-aligned addresses without a context.
inline constexpr std::array<AddressForm, 7> kAddressForms = {{
    {.kept = ~0ULL, .age = 0},
    {.kept = ~0ULL, .age = 1},
    {.kept = ~0ULL, .age = 2},
    {.kept = ~0ULL << 9, .sent = 0x7f},
    {.kept = ~0ULL << 17, .sent = 0xff7f},
    {.kept = ~0ULL << 32, .sent = 0xffff7f7f},
    {.sent = 0xffffffffffff7f7f},
}};

// The form and the size of such a packet, in one byte.
class AddressCode {
 public:
  constexpr AddressCode() = default;
  constexpr AddressCode(size_t form, size_t size) : bits_(form << 5 | size) {}

  const AddressForm& form() const { return kAddressForms[bits_ >> 5]; }
  constexpr size_t size() const { return bits_ & 31; }  // With the header. 0 for any other packet.

 private:
  uint8_t bits_ = 0;
};

// A short address is a byte longer if the top bit of its second byte is set. The next packet cannot
// be read until this one's size is known, so the table is sparse to save steps on the way to it.
inline constexpr size_t kMoreBit = 0x8000;
inline constexpr auto kAddressCodes = [] {
  std::array<AddressCode, kMoreBit + 256> table{};
  for (const size_t more : {size_t{0}, kMoreBit}) {
    for (size_t age = 0; age < 3; ++age) table[more + 0x90 + age] = {age, 1};
    table[more + 0x95] = more ? AddressCode(4, 3) : AddressCode(3, 2);
    table[more + 0x9a] = {5, 5};
    table[more + 0x9d] = {6, 9};
  }
  return table;
}();

inline AddressCode CodeOf(uint64_t first_bytes) {
  return kAddressCodes[first_bytes & (kMoreBit | 0xff)];
}

}  // namespace etmprof
