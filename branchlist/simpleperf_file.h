#pragma once

#include <string>

#include "io/bytes.h"

namespace etmprof {

// An entry of the table of files in simpleperf's recordings.
struct SimpleperfFile {
  std::string path;
  uint32_t type = 0;
  uint64_t address = 0;
  uint64_t memory_offset = 0;  // For a module: where `address` in its .text is, from its base.
};
// Empty if the message is damaged.
SimpleperfFile ParseSimpleperfFile(Bytes message);

}  // namespace etmprof
