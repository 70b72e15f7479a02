// Three ways to name a place in a program. Mixing them up is this field's classic bug, so each has
// its own type. Inside a section, addresses are plain numbers of the kind that its label states.
#pragma once

#include <compare>
#include <cstdint>

namespace etmprof {

template <class Tag>
struct Address {
  uint64_t value = 0;

  auto operator<=>(const Address&) const = default;
  Address operator+(uint64_t bytes) const { return {value + bytes}; }
  uint64_t operator-(Address other) const { return value - other.value; }
};

using RuntimeAddress = Address<struct RuntimeTag>;  // As the CPU saw it.
using ElfAddress = Address<struct ElfTag>;          // As the linker and the debug info see it.
using FileOffset = Address<struct FileTag>;         // From the start of the ELF file.

}  // namespace etmprof
