#pragma once

#include <functional>
#include <vector>

#include "io/worker_pool.h"
#include "recording/recording.h"
#include "spe/record_reader.h"

namespace etmprof {

struct SpeOptions {
  size_t threads = 1;
  // If set, records are listed and not counted.
  std::function<void(uint32_t cpu, const SpeRecord&)> list;
  // Called from any thread with the number of bytes just decoded.
  std::function<void(size_t)> on_progress = [](size_t) {};
};

// Counts the branches that retired in a recording's SPE chunks.
class SpeDecoder {
 public:
  SpeDecoder(Recording& recording, SpeOptions options);
  ~SpeDecoder();

  void Submit(Chunk chunk);
  // Returns once those so far are decoded.
  void Await();
  // Adds what it has counted to the recording's counts.
  void Finish();

 private:
  struct Worker;

  void SubmitBatch();
  void List(const Chunk& chunk) const;
  static void Count(const Chunk& chunk, const AddressSpaces& spaces, Worker& worker);

  Recording& recording_;
  const SpeOptions options_;
  std::vector<Worker> workers_;
  std::vector<Chunk> batch_;
  size_t batch_bytes_ = 0;
  WorkerPool pool_;  // Last, so that its threads stop before what they use goes.
};

}  // namespace etmprof
