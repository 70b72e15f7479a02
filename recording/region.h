#pragma once

#include <optional>

#include "branchlist/loss.h"
#include "io/address.h"

namespace etmprof {

class TracedBinary;

// What the code at some addresses is: part of a binary, a reason to lose its trace, or neither (in
// a process that the user excluded).
struct Owner {
  const TracedBinary* binary = nullptr;
  uint64_t bias = 0;  // A runtime address minus this is an address in the binary's section.
  std::optional<Loss> loss;

  uint64_t InSection(RuntimeAddress address) const { return address.value - bias; }
  auto operator<=>(const Owner&) const = default;
};

struct Region {
  RuntimeAddress first;
  RuntimeAddress last;
  Owner owner;

  bool Contains(RuntimeAddress address) const { return address - first <= last - first; }
};

inline const Region kNothing = {{0}, {UINT64_MAX}, {.loss = Loss::kUnmapped}};

}  // namespace etmprof
