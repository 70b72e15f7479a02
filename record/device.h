#pragma once

#include "record/process.h"

namespace etmprof {

// The machine that is traced, and how to reach it.
struct Device {
  bool over_adb = false;  // adb takes the device from ANDROID_SERIAL.
  std::string ssh_host;
  std::string root = "/";  // Holds its sys/ and proc/.

  bool is_remote() const { return over_adb || !ssh_host.empty(); }

  // What to run here so that the words run there, each as it is.
  Words Running(const Words& words) const {
    if (over_adb) return {"adb", "shell", CommandLine(words)};
    return ssh_host.empty() ? words : Words{"ssh", "-T", "--", ssh_host, CommandLine(words)};
  }
};

}  // namespace etmprof
