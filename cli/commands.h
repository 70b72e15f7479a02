// What each command takes. A command fails by throwing an Error.
#pragma once

#include <string>
#include <vector>

#include "binary/finder.h"
#include "branchlist/weights.h"
#include "device/recorder.h"
#include "etm/engines/decode.h"
#include "pipeline/request.h"
#include "pipeline/write_profiles.h"
#include "profile/format.h"

namespace etmprof {

struct StoreFlags {
  std::optional<Weight> kept_share;
};
// Both `decode` and `merge`: each takes any mix of inputs. Says whether decoding again, with more
// binaries at hand, would give what the list now lacks for good.
bool RunStore(const Request& read, const StoreFlags& flags);

void RunProfile(const Request& read, const ProfileRequest& flags);

struct DumpFlags {
  Listing listing;
  bool records = false;
  bool digests = false;
  bool recordings = false;
};
void RunDump(const Request& read, DumpFlags flags);

struct ReportFlags {
  std::string html;
  std::string annotated;
  std::string callers_of;
  bool shows_source = false;
  std::vector<std::filesystem::path> source_folders;
  size_t rows = 20;
  std::optional<size_t> given_rows;
  bool json = false;
};
void RunReport(const Request& read, const ReportFlags& flags);

struct DiffFlags {
  std::string before, after;
  double least_overlap = 0;
  std::string html;
  std::vector<std::filesystem::path> source_folders;
  size_t rows = 10;
  std::optional<size_t> given_rows;
  bool json = false;
};
void RunDiff(const Request& read, const DiffFlags& flags);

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
void RunRecord(Request read, const DeviceFlags& flags);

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
void RunInject(Request read, const InjectFlags& flags);

}  // namespace etmprof
