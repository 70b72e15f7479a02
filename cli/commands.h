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
  std::string output;
  std::string stats;
  bool strict = false;
  bool exclude_perf = false;
  std::vector<std::string> excluded_names;

  // For bare trace files.
  std::vector<std::filesystem::path> programs;
  bool is_framed = false;
  Protocol protocol = Protocol::kEtmV4;
  std::vector<std::string> registers;  // NAME=VALUE
};

// Both `decode` and `merge`: each takes any mix of inputs.
void RunStore(const ReadFlags& flags);
void RunProfile(const ReadFlags& flags, const std::string& format_name);
void RunDump(const ReadFlags& flags);

}  // namespace etmprof
