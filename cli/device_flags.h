// The flags that `doctor` and `record` share.

#pragma once

#include "cli/help.h"
#include "record/recorder.h"

namespace etmprof {

struct DeviceFlags {
  Device device;
  RecordOptions options;
  bool json = false;
  std::string raw_file;
  bool is_dry_run = false;
  bool forces = false;
};

void AddDeviceFlags(CLI::App& command, DeviceFlags& flags);

}  // namespace etmprof
