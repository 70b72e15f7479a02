// Writes what `perf record -e cs_etm//u --per-thread -o -` would: Linux's
// tools/perf/Documentation/perf.data-file-format.txt. It has no times.

#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "io/bytes.h"

namespace etmprof {

class PerfStream {
 public:
  struct Thread {
    uint32_t pid, tid;
  };

  explicit PerfStream(std::function<void(std::string_view)> write);

  void Name(Thread thread, const std::string& name);
  void StartThread(Thread thread);
  void EndThread(Thread thread);
  // With no file, it is generated code.
  void Map(Thread thread, uint64_t start, uint64_t size, uint64_t offset, const std::string& file);
  void Trace(Thread thread, Bytes trace);
  void Lose(uint64_t records);

 private:
  void Record(uint32_t type, uint16_t misc, const std::string& body);
  void Event(uint32_t type, uint16_t misc, const std::string& body, Thread thread);

  const std::function<void(std::string_view)> write_;
  uint64_t trace_offset_ = 0;
};

}  // namespace etmprof
