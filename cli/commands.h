// What each command takes. A command fails by throwing an Error.
#pragma once

#include <string>
#include <vector>

#include "binary/finder.h"
#include "branchlist/weights.h"
#include "device/recorder.h"
#include "etm/engines/decode.h"
#include "profile/format.h"

namespace etmprof {

// The flags of every command that reads counts.
struct ReadFlags {
  std::vector<std::string> inputs;
  std::vector<std::string> weighted_inputs;  // WEIGHT,INPUT
  bool normalizes = false;
  bool keeps_duplicates = false;
  std::string digests_to_skip;  // A file.
  bool is_partial = false;      // One part of a larger merge, which may well be empty.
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

struct StoreFlags {
  std::optional<Weight> kept_share;
};
// Both `decode` and `merge`: each takes any mix of inputs.
void RunStore(const ReadFlags& read, const StoreFlags& flags);

struct ProfileFlags {
  const Format* format = Formats().data();
  ProfileOptions options;
  bool allows_several_builds = false;  // In one file of addresses, as simpleperf writes.
};
void RunProfile(const ReadFlags& read, const ProfileFlags& flags);

struct DumpFlags {
  Listing listing;
  bool records = false;
  bool digests = false;
};
void RunDump(const ReadFlags& read, DumpFlags flags);

struct ReportFlags {
  std::string html;
  std::string annotated;
  bool shows_source = false;
  std::vector<std::filesystem::path> source_folders;
  size_t rows = 20;
  bool json = false;
};
void RunReport(const ReadFlags& read, const ReportFlags& flags);

struct DiffFlags {
  std::string before, after;
  double least_overlap = 0;
  size_t rows = 10;
  bool json = false;
};
void RunDiff(const ReadFlags& read, const DiffFlags& flags);

struct DeviceFlags {
  Device device;
  RecordOptions options;
  bool json = false;
  std::string raw_file;
  bool is_dry_run = false;
  bool forces = false;
};
// Whether the device is ready.
bool RunDoctor(const DeviceFlags& flags);
void RunRecord(ReadFlags read, const DeviceFlags& flags);

struct CheckFlags {
  std::string profile;
  std::vector<std::string> binaries;
  double least_share = 0.9;
};
void RunCheck(const CheckFlags& flags);

struct InjectFlags {
  std::string output_format = "autofdo";
  bool compress = false;
  std::string dumped_list;
  std::set<std::string> dumped_trace;
};
void RunInject(ReadFlags read, const InjectFlags& flags);

}  // namespace etmprof
