// What each command takes. A command fails by throwing an Error.
#pragma once

#include <string>
#include <vector>

#include "binary/finder.h"
#include "etm/decode.h"

namespace etmprof {

// The flags of every command that reads counts.
struct ReadFlags {
  std::vector<std::string> inputs;
  BinaryFinder::Options search;
  std::string binary_regex;
  Engine engine = Engine::kAuto;
  size_t threads = 1;
  std::string stats;
  bool strict = false;
};

// Both `decode` and `merge`: each takes any mix of inputs.
void RunStore(const ReadFlags& flags, const std::string& output);
void RunProfile(const ReadFlags& flags, const std::string& format_name, const std::string& output);
void RunDump(const ReadFlags& flags);

}  // namespace etmprof
