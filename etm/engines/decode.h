#pragma once

#include "branchlist/branch_list.h"
#include "etm/engines/listing.h"
#include "etm/packets/pieces.h"

namespace etmprof {

class Journal;

enum class Engine {
  kAuto,  // The fast one, and OpenCSD for what that declines.
  kFast,
  kOpenCsd,
};

struct DecodeOptions {
  CodeSource find_code = [](const SectionLabel&) { return std::nullopt; };
  SectionFilter wanted = AnySection;
  Engine engine = Engine::kAuto;
  size_t threads = 1;
  // Whether paths in a binary that is not at hand are stored for later, or only counted as lost.
  SectionFilter keeps_paths = AnySection;
  // Stored paths are not bounded by the code as ranges are, so their memory has a limit.
  size_t max_path_bytes = size_t{2} << 30;
  size_t piece_size = PieceCutter::kDefaultPieceSize;
  Journal* journal = nullptr;        // If set, the order of the paths is written there.
  const Listing* listing = nullptr;  // If set, the trace is listed and not counted.
  // Called from any thread with the number of trace bytes just decoded.
  std::function<void(size_t)> on_progress = [](size_t) {};
};

// Takes a recording's CoreSight chunks, as its container is read.
class EtmDecoder {
 public:
  EtmDecoder(Recording& recording, const DecodeOptions& options);
  ~EtmDecoder();

  // Adds what it has counted to the recording's counts.
  void Finish();

 private:
  class Workers;
  std::unique_ptr<Workers> workers_;
};

// The counts of a recording that has only such chunks, and which `read` fills in.
BranchList Decode(const std::function<void(Recording&)>& read, const DecodeOptions& options);

}  // namespace etmprof
