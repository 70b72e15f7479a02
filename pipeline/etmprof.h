// etmprof as a library: depend on @etmprof//pipeline:etmprof. This is its only public header.
//
// Each function does what the command of the same purpose does, and prints nothing. On failure it
// throws a std::runtime_error that names the file, the cause and the next step, and no file has
// changed. That includes a file that is cut short while it is read, for which the first call
// installs a handler of SIGBUS. Several threads may call them at once, also to merge into one list.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace etmprof {

struct Inputs {
  // Recordings, branch lists, and folders and archives of them.
  std::vector<std::filesystem::path> paths;
  // Folders and archives of binaries.
  std::vector<std::filesystem::path> symdirs;
  // A regular expression, as for --binary. Empty for every binary.
  std::string binary;
  // Whether a skipped input or a missing binary is a failure, and not a warning.
  bool strict = false;
  unsigned threads = 1;
};

struct Outcome {
  struct Binary {
    std::string path;      // As recorded.
    std::string build_id;  // Hexadecimal, or empty.
    uint64_t instructions = 0;
    uint64_t unresolved_paths = 0;  // They wait for the binary.
  };

  std::vector<Binary> binaries;
  std::map<std::string, uint64_t> lost;  // By the causes of docs/losses.md.
  std::vector<std::string> warnings;
  bool is_estimate = false;  // Some counts are from samples.
};

// Reads and sums the inputs, and writes nothing.
Outcome Read(const Inputs& inputs);

// Writes their sum as a branch list, which may be one of the inputs. A path that ends in / is a
// folder, with a list for each build.
Outcome Merge(const Inputs& inputs, const std::filesystem::path& output);

// `format` is as for --format, such as "llvm". A folder gets a profile for each binary. `targets`
// are as for --for: the builds that the profile must fit.
Outcome WriteProfile(const Inputs& inputs, const std::string& format,
                     const std::filesystem::path& output,
                     const std::vector<std::filesystem::path>& targets = {});

}  // namespace etmprof
