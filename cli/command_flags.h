#pragma once

#include "cli/read_flags.h"

namespace etmprof {

// Every command's flags, and its exit status. Only one command runs.
struct Flags {
  Request read;
  StoreFlags store;
  ProfileRequest profile;
  ReportFlags report;
  DiffFlags diff;
  DumpFlags dump;
  CheckFlags check;
  DeviceFlags device;
  InjectFlags inject;
  std::vector<std::string> profiles_to_use;
  int status = 0;
};

// Parsing then runs the command that was named.
void AddCommands(CLI::App& app, Flags& flags);

}  // namespace etmprof
