#pragma once

#include <string>
#include <vector>

#include "binary/code.h"
#include "io/address.h"

namespace etmprof {

// The kernel's and its modules' text as it was in memory, from `perf record --kcore`.
struct CopiedText {
  struct Mapping {
    std::string path;  // As recorded.
    RuntimeAddress first, last;
    uint64_t bias;  // A runtime address minus this is an address in the binary's section.
  };

  Code code;  // By runtime address.
  std::vector<Mapping> mappings;
};

}  // namespace etmprof
