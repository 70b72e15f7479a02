#pragma once

#include <algorithm>
#include <vector>

#include "etm/engines/paths/traced_path.h"
#include "recording/traced_binary.h"

namespace etmprof {

// Where exceptions that have not returned yet stopped a kernel module. ETE does not mark a return
// from an exception. From the kernel to a module, with no change of context, only the address tells
// it from a branch.
class ModuleReturns {
 public:
  bool empty() const { return awaited_.empty(); }
  bool Has(RuntimeAddress address) const {
    return std::ranges::find(awaited_, address) != awaited_.end();
  }

  void NoteException(const OwnedAddress& at) {
    constexpr size_t kMostRemembered = 64;  // A preempted thread may go on on another CPU.
    if (!at.owner.binary || at.owner.binary->label().role != Role::kModule) return;
    if (awaited_.size() == kMostRemembered) awaited_.erase(awaited_.begin());
    awaited_.push_back(at.address);
  }
  // Whether a branch there from another binary is such a return.
  bool Take(RuntimeAddress address) { return std::erase(awaited_, address) > 0; }

 private:
  std::vector<RuntimeAddress> awaited_;
};

}  // namespace etmprof
