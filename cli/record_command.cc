#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>

#include "cli/commands.h"
#include "cli/findings.h"
#include "cli/messages.h"
#include "device/live_recording.h"
#include "io/error.h"
#include "io/output_file.h"
#include "io/output_set.h"
#include "io/printable.h"
#include "io/temporary_file.h"
#include "pipeline/find_inputs.h"
#include "pipeline/outputs.h"
#include "pipeline/read_options.h"

namespace etmprof {
namespace {

std::string PlanText(const RecordingPlan& plan, const Request& read) {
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
void CheckBeforeRecording(const Request& read, const std::string& raw_file) {
  SearchOptions(read, {});
  if (read.output == "-") throw Error("the command's own output would mix with -o -. Name a file");
  const Plan plan = Plan::ForBranchList(read);
  ListStore store(read.output, PrintLine);
  const OverwriteGuard checked(plan, store, FindInputs(plan, store).inputs);
  if (!raw_file.empty() && (IsFolderOutput(raw_file) || IsSameFile(raw_file, read.output) ||
                            IsSameFile(raw_file, read.stats)))
    throw Error(
        "--keep-raw {} is a folder, or the same as -o or --stats. Give it a file of its own",
        raw_file);
  for (const std::string& path : {read.output, read.stats, raw_file}) {
    if (!path.empty() && !IsFolderOutput(path)) OutputSet::RequireWritable(path);
  }
}

void SayWhereRecordingIs(const RecordingPlan& plan, const std::string& spare_copy) {
  if (!plan.device_file.empty())
    PrintLine(fmt::format("The recording stays on the device, as {}.", plan.device_file));
  if (!spare_copy.empty()) PrintLine(fmt::format("The recording is kept, as {}.", spare_copy));
}

}  // namespace

void RunRecord(Request read, const DeviceFlags& flags) {
  const Diagnosis diagnosis = Diagnose(Survey(flags.device, kRecorders), flags.options.scope);
  const auto show = [](const Finding& finding) {
    PrintBlock(FindingText(finding, ColoursFor(stderr)));
  };
  if (const Finding* blocker = diagnosis.blocker()) {
    show(*blocker);
    if (!flags.forces && !flags.is_dry_run)
      throw Error("the device is not ready to record. Fix the above, or try anyway with --force");
  }
  if (read.exclude_perf && diagnosis.recorder == Recorder::kPerf) {
    throw Error(
        "--exclude-perf is only for simpleperf. Use --exclude-process-name '^perf$' instead");
  }
  RecordingPlan plan(flags.device, diagnosis, flags.options, flags.raw_file);
  if (flags.is_dry_run) return WriteOutput("-", PlanText(plan, read));

  read.inputs = {"-"};
  CheckBeforeRecording(read, flags.raw_file);
  if (read.keeps_stacks && plan.is_remote && read.search.symdirs.empty() &&
      flags.raw_file.empty() && !WantsDebuginfod()) {
    throw Error(
        "--stacks needs the device's binaries while the trace is decoded. Add their folder with "
        "--symdir, or keep the recording for later with --keep-raw FILE");
  }
  const std::string spare_copy = plan.fetch.empty() && plan.keep.empty()
                                     ? TemporaryFile(TemporaryFile::Name::kKept).path()
                                     : "";
  if (!spare_copy.empty()) {
    plan.KeepInCaseOfFailure(spare_copy);
    PrintLine(fmt::format("Until it is decoded, the recording is copied to {}.", spare_copy));
  }
  PrintLine(fmt::format("Recording with: {}", CommandLine(plan.recorder)));
  PrintLine("Ctrl-C stops it, and keeps what was recorded.");
  if (const std::string& app = flags.options.scope.app; !app.empty())
    PrintLine(fmt::format("simpleperf waits until {} runs. Start it on the device.", app));
  bool is_blank = false, is_repairable = false;
  const auto store = [&] {
    pollfd input{STDIN_FILENO, POLLIN};
    while (poll(&input, 1, -1) < 0) {
    }
    is_blank = !(input.revents & POLLIN);
    if (is_blank)
      throw Error(
          "the recorder wrote nothing. See its own message above, and check that the command "
          "exists on the device");
    is_repairable = RunStore(read, {});
  };
  try {
    if (const int status = Record(plan, store))
      PrintLine(
          fmt::format("The recorder, or the command under it, ended with status {}.", status));
  } catch (const std::runtime_error&) {
    PrintLine("What doctor noted, in case it is the cause:");
    for (const Finding& finding : diagnosis.findings) {
      if (finding.status == Finding::Status::kNote) show(finding);
    }
    if (is_blank) std::remove(spare_copy.c_str());
    if (!is_blank) SayWhereRecordingIs(plan, spare_copy);
    throw;
  }
  if (is_repairable && flags.raw_file.empty()) {
    PrintWarning(
        "the list lacks what needed a missing binary. Decode the recording again, with every "
        "binary under --symdir");
    return SayWhereRecordingIs(plan, spare_copy);
  }
  std::remove(spare_copy.c_str());
  if (!plan.remove.empty()) Process(plan.remove, {.pipes_input = true}).Wait();
}

}  // namespace etmprof
