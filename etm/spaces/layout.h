#pragma once

#include <optional>
#include <vector>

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

// Who owns each address, for one thread during one stretch of time.
class Layout {
 public:
  // Where regions with different owners overlap, the address is ambiguous. `background` has what
  // they leave of it.
  explicit Layout(const std::vector<Region>& candidates, const Region& background = kNothing);

  const Region& At(RuntimeAddress address) const {
    // A search without branches, since the decoder does this at every call between libraries.
    const Region* found = regions_.data();
    for (size_t count = regions_.size(); count > 1; count -= count / 2) {
      found += (found[count / 2].first <= address) * (count / 2);
    }
    return *found;
  }

 private:
  std::vector<Region> regions_;  // In order, with no gap: every address is in one.
};

}  // namespace etmprof
