#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "binary/finder.h"
#include "branchlist/weights.h"
#include "etm/engines/decode.h"
#include "recording/coresight/trace_unit.h"

namespace etmprof {

struct NamedInput {
  std::string path;
  Weight weight;
};

// What is an error, where it would otherwise be a warning.
struct Demands {
  bool every_input = false;
  bool every_binary = false;
  bool declared_builds = false;  // No binary may be missed while another build of it is at hand.
};

// What to read, what to keep of it, and where the result goes.
struct Request {
  std::vector<std::string> inputs;  // Files, folders, @LISTFILE or -.
  std::vector<NamedInput> weighted_inputs;
  bool normalizes = false;
  bool keeps_duplicates = false;
  std::vector<std::string> digests_to_skip;  // Files of them, or branch lists or folders of those.
  bool weighs_samples = true;
  bool sums_builds = false;          // Those that are taken for one file.
  bool keeps_stacks = false;         // Those of recordings. A list's own are always kept.
  bool does_without_stacks = false;  // They are kept only where they can be had.
  bool keeps_first_runs = false;
  bool keeps_calls = false;  // In order, with their times.
  bool is_partial = false;   // One part of a larger merge, which may well be empty.

  BinaryFinder::Options search;
  std::string binary_regex;
  std::vector<std::string> build_ids;
  bool exclude_perf = false;
  std::vector<std::string> excluded_names;
  Demands demands;

  Engine engine = Engine::kAuto;
  size_t threads = 1;
  std::string output;
  std::string stats;

  // For bare trace files.
  std::vector<std::string> programs;  // FILE or FILE@ADDRESS
  bool is_framed = false;
  Protocol protocol = Protocol::kEtmV4;
  std::vector<std::string> registers;  // NAME=VALUE

  // Both kinds of input, as they were named.
  std::vector<NamedInput> Arguments() const {
    std::vector<NamedInput> arguments;
    arguments.reserve(inputs.size() + weighted_inputs.size());
    for (const std::string& input : inputs) arguments.push_back({input});
    arguments.insert(arguments.end(), weighted_inputs.begin(), weighted_inputs.end());
    return arguments;
  }
  bool keeps_order() const { return keeps_stacks || keeps_first_runs || keeps_calls; }
  bool has_filter() const { return !binary_regex.empty() || !build_ids.empty(); }
};

}  // namespace etmprof
