// `doctor` and `record`.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output_names.h"
#include "cli/read_options.h"
#include "device/live_recording.h"
#include "io/error.h"
#include "io/output_file.h"
#include "io/printable.h"

namespace etmprof {
namespace {

const Words kRecorders = {"perf", "simpleperf"};
constexpr std::array kStatusNames = {"ok", "note", "blocked"};

std::string FindingText(const Finding& finding, const Colours& colours) {
  const size_t status = static_cast<size_t>(finding.status);
  const std::array paints = {Colour::kGreen, Colour::kYellow, Colour::kRed};
  std::string text = fmt::format(
      "{} {:17}{}.\n", colours.Paint(paints[status], fmt::format("{:8}", kStatusNames[status])),
      finding.link, Printable(finding.summary));
  for (const auto& [label, value] : {std::pair("Evidence", finding.evidence),
                                     {"Who can fix it", finding.who},
                                     {"How", finding.fix}}) {
    if (!value.empty())
      text +=
          fmt::format("{:9}{}{}\n", "", colours.Paint(Colour::kDim, fmt::format("  {:15}", label)),
                      Printable(value));
  }
  return text;
}

// For doing it by hand, on the device.
std::string ExampleCommand(const Diagnosis& diagnosis, const Scope& scope) {
  return CommandLine(
      RecorderCommand(diagnosis, {.scope = scope, .command = {"./app"}},
                      diagnosis.is_android ? "/data/local/tmp/perf.data" : "perf.data"));
}

std::string DiagnosisText(const Diagnosis& diagnosis, const DeviceFlags& flags) {
  const Colours colours = ColoursFor(stdout);
  std::string text;
  for (const Finding& finding : diagnosis.findings) text += FindingText(finding, colours);
  if (const Finding* blocker = diagnosis.blocker())
    return text + fmt::format("\n{} The first thing in the way: {}.\n",
                              colours.Paint(Colour::kBold, "Not ready."), blocker->link);
  const Device& device = flags.device;
  const std::string reach = device.over_adb      ? " --adb"
                            : device.is_remote() ? " --ssh " + ShellWord(device.ssh_host)
                                                 : "";
  return text + fmt::format(
                    "\n{} The hardware has {}.\nRecord with:       etmprof record{}{}{} -o "
                    "app.blist -- ./app\nor on the device:  {}\n",
                    colours.Paint(Colour::kBold, "Ready."), fmt::join(diagnosis.capabilities, ", "),
                    reach, flags.options.scope.kernel ? " --user --kernel" : "",
                    flags.options.scope.system_wide ? " -a" : "",
                    Printable(ExampleCommand(diagnosis, flags.options.scope)));
}

std::string DiagnosisJson(const Diagnosis& diagnosis, const Scope& scope) {
  using Json = nlohmann::ordered_json;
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
                     {"blocker", is_ready ? Json() : checks.back()},
                     {"record_command", is_ready ? Json(ExampleCommand(diagnosis, scope)) : Json()},
                     {"capabilities", diagnosis.capabilities},
                     {"checks", checks}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string PlanText(const RecordingPlan& plan) {
  std::string text =
      "# On the device: " + Printable(CommandLine(plan.recorder)) + "\n" + CommandLine(plan.record);
  if (!plan.fetch.empty()) text += "\n" + CommandLine(plan.fetch);
  if (!plan.keep.empty()) text += " | " + CommandLine(plan.keep);
  return text + " | etmprof decode - -o ";
}

// A recording cannot be made again, so its places are checked before it starts.
void RequireWritable(const std::string& path) {
  if (path.empty() || IsStream(path)) return;
  const std::filesystem::path folder =
      IsFolderOutput(path) ? path : std::filesystem::absolute(path).parent_path().string();
  OutputSet().Add(folder / "trial", "");
}

}  // namespace

bool RunDoctor(const DeviceFlags& flags) {
  const bool is_copy = flags.device.root != "/" && !flags.device.is_remote();
  const Diagnosis diagnosis =
      Diagnose(Survey(flags.device, is_copy ? Words() : kRecorders), flags.options.scope);
  WriteOutput("-", flags.json ? DiagnosisJson(diagnosis, flags.options.scope)
                              : DiagnosisText(diagnosis, flags));
  return !diagnosis.blocker();
}

void RunRecord(ReadFlags read, const DeviceFlags& flags) {
  const Diagnosis diagnosis = Diagnose(Survey(flags.device, kRecorders), flags.options.scope);
  const auto show = [](const Finding& finding) {
    std::fputs(FindingText(finding, ColoursFor(stderr)).c_str(), stderr);
  };
  if (const Finding* blocker = diagnosis.blocker()) {
    show(*blocker);
    if (!flags.forces && !flags.is_dry_run)
      throw Error("the device is not ready to record. Fix the above, or try anyway with --force");
  }
  const RecordingPlan plan(flags.device, diagnosis, flags.options, flags.raw_file);
  if (flags.is_dry_run) return WriteOutput("-", PlanText(plan) + ShellWord(read.output) + "\n");

  read.inputs = {"-"};
  SearchOptions(read);  // Throws now, and not once the command is running.
  for (const std::string& path : {read.output, read.stats, flags.raw_file}) RequireWritable(path);
  PrintLine(fmt::format("Recording with: {}", CommandLine(plan.recorder)));
  PrintLine("Ctrl-C stops it, and keeps what was recorded.");
  try {
    if (const int status = Record(plan, [&] { RunStore(read, {}); }))
      PrintLine(
          fmt::format("The recorder, or the command under it, ended with status {}.", status));
  } catch (const Error& error) {
    for (const Finding& finding : diagnosis.findings) {
      if (finding.status == Finding::Status::kNote) show(finding);
    }
    std::string_view cause = error.what();
    if (!cause.starts_with("-: ")) throw;
    cause.remove_prefix(3);
    throw Error("the recording gives no counts: {}",
                cause.starts_with("empty")
                    ? "the recorder wrote nothing. See its own message above, and check that the "
                      "command exists on the device"
                    : cause);
  }
}

}  // namespace etmprof
