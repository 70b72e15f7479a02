#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "resolve/file_offsets.h"
#include "resolve/kernel/readings.h"

namespace etmprof {

// How one recording's kernel paths were read, for those who need each path's own way.
struct KernelReadings {
  struct Way {
    std::vector<uint32_t> edges;
    Reading::Finish finish;
    uint32_t last, instructions_of_last;
    bool is_only;  // Otherwise there are others, which make the same calls.
  };
  struct Source {
    uint32_t binary;  // In the graph.
    Placement placement;
    std::map<Path, Way> ways;  // Of the paths that were counted from the files.
  };

  std::shared_ptr<PatchedGraph> graph;
  std::vector<BinaryName> names;          // Of the graph's binaries.
  std::map<std::string, Source> sources;  // By recorded path.
};

}  // namespace etmprof
