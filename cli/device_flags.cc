#include "cli/device_flags.h"

#include "cli/read_flags.h"

namespace etmprof {

void AddDeviceFlags(CLI::App& command, DeviceFlags& flags) {
  Scope& scope = flags.options.scope;
  CLI::Option* adb = command.add_flag("--adb", flags.device.over_adb,
                                      "The Android device that adb sees, or $ANDROID_SERIAL");
  command.add_option("--ssh", flags.device.ssh_host, "The machine that `ssh HOST` reaches")
      ->type_name("HOST")
      ->excludes(adb);
  command
      .add_option("--root", flags.device.root, "Read sys/ and proc/ in DIR, such as a copied tree")
      ->type_name("DIR");
  command.add_flag("-a,--all-cpus", scope.system_wide, "Trace the whole system");
  command.add_flag("--kernel", scope.kernel, "Trace the kernel");
  command.add_option("--app", scope.app, "Android: trace this app, which may need no root")
      ->type_name("PACKAGE")
      ->excludes("-a");
  AddChoice(command, "--source", "NAME", scope.source,
            {{"etm", Source::kEtm}, {"spe", Source::kSpe}},
            "etm or spe (default: ETM where the device has it)");
  AddChoice(command, "--recorder", "NAME", scope.recorder,
            {{"perf", Recorder::kPerf}, {"simpleperf", Recorder::kSimpleperf}},
            "perf or simpleperf (default: the platform's own)")
      ->group(kMore);
}

}  // namespace etmprof
