#pragma once

#include "etm/engines/paths/recent_layouts.h"
#include "etm/packets/packet.h"
#include "etm/packets/pieces.h"
#include "recording/recording.h"

namespace etmprof {

// A piece of trace, and all that is needed to decode it.
struct Job {
  const AddressSpaces& spaces;
  const Chunk& chunk;
  const TraceSource& source;
  Piece piece;
};

// Says whose code is at an address, as the trace moves from thread to thread.
class Locator {
 public:
  Locator(const Job& job, RecentLayouts& recent);

  void SetContext(const Context& context);
  // After Trace Info, a context that names no thread has none. The kernel turns the name off for a
  // task in a PID namespace.
  void NoteTraceInfo() { is_thread_stale_ = true; }

  // Absent if several may have run. Each CPU has its own thread 0, so that gets the CPU's number
  // too.
  std::optional<uint64_t> CurrentThread();

  // For the current thread, over the whole chunk.
  const std::shared_ptr<const Layout>& layout() { return layout_ ? layout_ : FindLayout(); }

  // For code traced at `offset` in the piece. Where the layout is ambiguous, the timestamps around
  // that offset may decide.
  Owner OwnerOf(RuntimeAddress address, size_t offset);

 private:
  const std::shared_ptr<const Layout>& FindLayout();
  std::vector<uint32_t> Threads(TimeWindow window) const;
  TimeWindow WindowAround(size_t offset);

  const Job& job_;
  RecentLayouts& recent_;
  TimeWindow window_;
  uint32_t tid_ = 0;  // 0 if the trace does not say.
  bool is_thread_stale_ = false, is_thread_named_ = false;
  std::optional<std::vector<uint32_t>> unnamed_threads_;  // Found when first needed.
  absl::flat_hash_map<uint32_t, std::shared_ptr<const Layout>> layouts_;
  std::shared_ptr<const Layout> layout_;  // Null until it is needed.

  struct Timestamp {
    size_t offset;
    uint64_t nanoseconds;
  };
  std::optional<std::vector<Timestamp>> timestamps_;  // Read when first needed.
  std::pair<uint32_t, TimeWindow> narrowed_for_;
  std::optional<Layout> narrowed_;
};

}  // namespace etmprof
