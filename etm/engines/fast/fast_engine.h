#pragma once

#include <memory>

#include "etm/engines/fast/batch_counter.h"
#include "etm/engines/fast/declined.h"
#include "etm/engines/paths/locator.h"
#include "etm/engines/paths/path_sink.h"

namespace etmprof {

// One worker's.
class FastEngine {
 public:
  // What one piece leaves for the next.
  struct Caches {
    std::unique_ptr<BatchCounter> batches;  // Null until some trace needs it.
    std::array<std::optional<CodeIdCache>, RecentLayouts::kMost> ids;
    size_t ids_made = 0;
  };

  explicit FastEngine(PathSink& sink) : sink_(sink) {}

  std::optional<Declined> Decode(const Job& job);

 private:
  PathSink& sink_;
  Caches caches_;
};

}  // namespace etmprof
