#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/device_flags.h"
#include "cli/findings.h"
#include "cli/messages.h"
#include "cli/read_flags.h"
#include "io/output_file.h"
#include "io/printable.h"
#include "io/shell_word.h"
#include "report/json.h"

namespace etmprof {
namespace {

// For doing it by hand, on the device.
std::string ExampleCommand(const Diagnosis& diagnosis, const Scope& scope) {
  return CommandLine(RecorderCommand(
      diagnosis, {.scope = scope, .command = scope.app.empty() ? Words{"./app"} : Words()},
      diagnosis.is_android ? "/data/local/tmp/perf.data" : "perf.data"));
}

std::string DiagnosisText(const Diagnosis& diagnosis, const DeviceFlags& flags) {
  const Colours colours = ColoursFor(stdout);
  std::string text;
  for (const Finding& finding : diagnosis.findings) text += FindingText(finding, colours);
  if (const Finding* blocker = diagnosis.blocker())
    return text + fmt::format(
                      "\n{} The first thing in the way: {}.\n{}"
                      "With no trace hardware, a program can still be recorded under QEMU:\n"
                      "  etmprof record --qemu -o app.blist -- ./app\n",
                      colours.Paint(Colour::kBold, "Not ready."), blocker->link,
                      diagnosis.source == Source::kEtm && !diagnosis.spe_events.empty()
                          ? "This machine has SPE too. Try: etmprof doctor --source spe\n"
                          : "");
  const Device& device = flags.device;
  const std::string reach = device.over_adb      ? " --adb"
                            : device.is_remote() ? " --ssh " + ShellWord(device.ssh_host)
                                                 : "";
  text += fmt::format(
      "\n{} The hardware has {}.\nRecord with:       etmprof record{}{}{} -o "
      "app.blist {}\nor on the device:  {}\n",
      colours.Paint(Colour::kBold, "Ready."), fmt::join(diagnosis.capabilities, ", "), reach,
      flags.options.scope.kernel ? " --user --kernel" : "",
      std::string(flags.options.scope.system_wide ? " -a" : "") +
          (flags.options.scope.source == Source::kSpe ? " --source spe" : "") +
          (!flags.options.scope.recorder           ? ""
           : diagnosis.recorder == Recorder::kPerf ? " --recorder perf"
                                                   : " --recorder simpleperf"),
      flags.options.scope.app.empty() ? "-- ./app" : "--app " + ShellWord(flags.options.scope.app),
      Printable(ExampleCommand(diagnosis, flags.options.scope)));
  if (SecondsBetweenFlushes(diagnosis, flags.options) > 0)
    text +=
        "That alone keeps one buffer of a busy CPU. etmprof record empties the sink as it goes.\n";
  return text;
}

std::string DiagnosisJson(const Diagnosis& diagnosis, const Scope& scope) {
  Json checks = Json::array();
  for (const Finding& f : diagnosis.findings) {
    checks.push_back({{"link", f.link},
                      {"status", kStatusNames[static_cast<size_t>(f.status)]},
                      {"summary", f.summary},
                      {"evidence", f.evidence},
                      {"who", f.who},
                      {"fix", f.fix}});
  }
  const bool is_ready = !diagnosis.blocker();
  const Json json = {{"ready", is_ready},
                     {"source", diagnosis.source == Source::kSpe ? "spe" : "etm"},
                     {"blocker", is_ready ? Json() : checks.back()},
                     {"record_command", is_ready ? Json(ExampleCommand(diagnosis, scope)) : Json()},
                     {"capabilities", diagnosis.capabilities},
                     {"checks", checks}};
  return JsonText(json);
}

bool RunDoctor(const DeviceFlags& flags) {
  const bool is_copy = flags.device.root != "/" && !flags.device.is_remote();
  const Diagnosis diagnosis =
      Diagnose(Survey(flags.device, is_copy ? Words() : kRecorders), flags.options.scope);
  WriteOutput("-", flags.json ? DiagnosisJson(diagnosis, flags.options.scope)
                              : DiagnosisText(diagnosis, flags));
  return !diagnosis.blocker();
}

}  // namespace

void AddDoctor(CLI::App& app, Invocation& run) {
  static DeviceFlags flags;
  CLI::App& command =
      *app.add_subcommand("doctor",
                          "etmprof doctor --ssh root@board\n"
                          "Say whether a device can record trace, and what is in the way");
  AddDeviceFlags(command, flags);
  command.add_flag("--json", flags.json, "Print the findings as JSON");
  command.callback([&] { run.status = RunDoctor(flags) ? 0 : 1; });
}

}  // namespace etmprof
