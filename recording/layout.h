#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "recording/process_code.h"
#include "recording/region.h"

namespace etmprof {

// Who owns each address, for some processes during one stretch of time. It looks up only the
// addresses that it is asked for, and remembers the answers, so it is for one thread to use.
class Layout {
 public:
  using Processes = std::vector<std::shared_ptr<const ProcessCode>>;

  // One owner has every address.
  explicit Layout(const Owner& owner = kNothing.owner) : known_({{{0}, {UINT64_MAX}, owner}}) {}
  // Where the processes had different owners, the address is ambiguous. `background` has what they
  // leave of it. `guard` is held while they are read.
  Layout(Processes processes, TimeWindow window, const Region& background, std::mutex& guard)
      : processes_(std::move(processes)),
        window_(window),
        background_(background),
        guard_(&guard) {}

  Region At(RuntimeAddress address) const {
    if (known_.empty()) return LookUp(address);
    // A search without branches, since the decoder does this at every call between libraries.
    const Region* found = known_.data();
    for (size_t count = known_.size(); count > 1; count -= count / 2) {
      found += (found[count / 2].first <= address) * (count / 2);
    }
    return found->Contains(address) ? *found : LookUp(address);
  }

  // Whether the two give the same answers, for as long as the processes do not change.
  bool IsSameAs(const Layout& other) const;

 private:
  Region LookUp(RuntimeAddress address) const;

  Processes processes_;
  TimeWindow window_;
  Region background_ = kNothing;
  std::mutex* guard_ = nullptr;
  mutable std::vector<Region> known_;  // In order.
};

}  // namespace etmprof
