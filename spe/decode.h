#pragma once

#include <functional>

#include "io/worker_pool.h"
#include "recording/recording.h"
#include "spe/record_reader.h"
#include "spe/sample_table.h"

namespace etmprof {

struct SpeOptions {
  size_t threads = 1;
  // If set, records are listed and not counted.
  std::function<void(uint32_t cpu, const SpeRecord&)> list;
  // Called from any thread with the number of bytes just decoded.
  std::function<void(size_t)> on_progress = [](size_t) {};
};

// Takes a recording's SPE chunks as its container is read, and counts the branches that retired.
class SpeDecoder {
 public:
  SpeDecoder(Recording& recording, SpeOptions options);

  // Adds what it has counted to the recording's counts.
  void Finish();

 private:
  struct Worker {
    SampleTable samples;
    Totals totals;
  };

  void DecodeChunk(const Chunk& chunk, Worker& worker) const;

  Recording& recording_;
  const SpeOptions options_;
  std::vector<Worker> workers_;
  WorkerPool pool_;  // Last, so that its threads stop before what they use goes.
};

}  // namespace etmprof
