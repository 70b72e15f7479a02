#pragma once

#include <optional>
#include <vector>

#include "calls/call_listener.h"
#include "io/temporary_file.h"

namespace etmprof {

// Numbers each function's calls in the order of their entry, from 1. Threads are replayed one after
// another, so that is known only at the end. Until then the entries wait in a file.
class EntryOrder {
 public:
  // `order` is the clock's.
  void Add(CallId call, uint32_t recording, uint64_t order);

  std::vector<uint64_t> NumbersOf(std::span<const CallId> calls);
  std::optional<CallId> Numbered(uint64_t number, FunctionId function);

 private:
  using Key = __uint128_t;
  // Calls of one function that follow each other, at a moment that the trace cannot divide.
  struct Batch {
    CallId first;
    uint64_t order = 0;
    uint32_t recording = 0, calls = 0;

    Key key() const { return Key{recording} << 64 | order; }
  };

  void ForEachBatch(const auto& take) const;

  std::vector<Batch> open_;  // By function.
  std::vector<Batch> closed_;
  TemporaryFile file_;
  uint64_t blocks_ = 0;
};

}  // namespace etmprof
