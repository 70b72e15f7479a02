// `doctor` and `record`.
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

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
                    std::string(flags.options.scope.system_wide ? " -a" : "") +
                        (!flags.options.scope.recorder           ? ""
                         : diagnosis.recorder == Recorder::kPerf ? " --recorder perf"
                                                                 : " --recorder simpleperf"),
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

std::string PlanText(const RecordingPlan& plan, const ReadFlags& read) {
  Words decode = {"etmprof", "decode", "-", "-o", read.output};
  for (const auto& symdir : read.search.symdirs)
    decode.insert(decode.end(), {"--symdir", symdir.string()});
  if (!read.binary_regex.empty()) decode.insert(decode.end(), {"--binary", read.binary_regex});
  std::string text = "# On the device: " + Printable(CommandLine(plan.recorder)) + "\n";
  if (plan.seconds) text += fmt::format("# It is interrupted after {} seconds.\n", plan.seconds);
  text += CommandLine(plan.record);
  if (!plan.fetch.empty()) text += "\n" + CommandLine(plan.fetch);
  if (!plan.keep.empty()) text += " | " + CommandLine(plan.keep);
  text += " | " + CommandLine(decode) + "\n";
  return plan.remove.empty() ? text : text + CommandLine(plan.remove) + "\n";
}

// A recording cannot be made again, so all that can be checked is checked before it starts.
void CheckBeforeRecording(const ReadFlags& read, const std::string& raw_file) {
  namespace fs = std::filesystem;
  SearchOptions(read);
  if (read.output == "-") throw Error("the command's own output would mix with -o -. Name a file");
  if (!raw_file.empty() &&
      (IsFolderOutput(raw_file) || fs::weakly_canonical(fs::absolute(raw_file)) ==
                                       fs::weakly_canonical(fs::absolute(read.output))))
    throw Error("--keep-raw {} is a folder, or the same as -o. Give it a file of its own",
                raw_file);
  for (const std::string& path : {read.output, read.stats, raw_file}) {
    if (!path.empty() && !IsStream(path))
      OutputSet().Add(fs::absolute(path).parent_path() / "trial", "");
  }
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
  if (flags.is_dry_run) return WriteOutput("-", PlanText(plan, read));

  read.inputs = {"-"};
  CheckBeforeRecording(read, flags.raw_file);
  PrintLine(fmt::format("Recording with: {}", CommandLine(plan.recorder)));
  PrintLine("Ctrl-C stops it, and keeps what was recorded.");
  bool is_blank = false;
  const auto store = [&] {
    pollfd input{STDIN_FILENO, POLLIN};
    while (poll(&input, 1, -1) < 0) {
    }
    is_blank = !(input.revents & POLLIN);
    if (is_blank)
      throw Error(
          "the recorder wrote nothing. See its own message above, and check that the command "
          "exists on the device");
    RunStore(read, {});
  };
  try {
    if (const int status = Record(plan, store))
      PrintLine(
          fmt::format("The recorder, or the command under it, ended with status {}.", status));
  } catch (const Error&) {
    PrintLine("What doctor noted, in case it is the cause:");
    for (const Finding& finding : diagnosis.findings) {
      if (finding.status == Finding::Status::kNote) show(finding);
    }
    if (!is_blank && !plan.device_file.empty())
      PrintLine(fmt::format("The recording stays on the device, as {}.", plan.device_file));
    throw;
  }
}

}  // namespace etmprof
