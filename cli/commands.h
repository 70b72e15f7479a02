// What each command takes. A command fails by throwing an Error.
#pragma once

#include <string>
#include <vector>

#include "binary/finder.h"
#include "etm/decode.h"
#include "profile/format.h"

namespace etmprof {

// The flags of every command that reads counts.
struct ReadFlags {
  std::vector<std::string> inputs;
  BinaryFinder::Options search;
  std::string binary_regex;
  std::vector<std::string> build_ids;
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

struct ProfileFlags {
  const Format* format = Formats().data();
  ProfileOptions options;
};
void RunProfile(const ReadFlags& read, const ProfileFlags& flags);

struct DumpFlags {
  Listing listing;
};
void RunDump(const ReadFlags& read, DumpFlags flags);

struct InjectFlags {
  std::string output_format = "autofdo";
  bool compress = false;
  std::string dumped_list;
  std::set<std::string> dumped_trace;
};
void RunInject(ReadFlags read, const InjectFlags& flags);

}  // namespace etmprof
