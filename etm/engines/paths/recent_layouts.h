#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "recording/layout.h"

namespace etmprof {

// A layout remembers what it was asked, and so does all that is cached for it. Small chunks would
// have to ask it all again, so one worker keeps its last few from piece to piece.
class RecentLayouts {
 public:
  static constexpr size_t kMost = 8;

  std::shared_ptr<const Layout> Reuse(Layout layout) {
    for (const auto& known : layouts_) {
      if (known->IsSameAs(layout)) return known;
    }
    if (layouts_.size() == kMost) layouts_.erase(layouts_.begin());
    return layouts_.emplace_back(std::make_shared<const Layout>(std::move(layout)));
  }
  // Before the address spaces change.
  void Forget() { layouts_.clear(); }

 private:
  std::vector<std::shared_ptr<const Layout>> layouts_;
};

}  // namespace etmprof
