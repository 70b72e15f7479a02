#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>

#include "cli/commands.h"
#include "cli/device_flags.h"
#include "cli/findings.h"
#include "cli/messages.h"
#include "cli/read_flags.h"
#include "io/error.h"
#include "io/output_file.h"
#include "io/output_set.h"
#include "io/printable.h"
#include "io/temporary_file.h"
#include "pipeline/find_inputs.h"
#include "pipeline/outputs.h"
#include "pipeline/read_options.h"
#include "record/live_recording.h"
#include "record/qemu/emulated_recording.h"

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

struct QemuFlags {
  bool is_chosen = false;
  std::string sysroot;
};

void RunRecordUnderQemu(Request read, const DeviceFlags& flags, const QemuFlags& qemu) {
  const Words& command = flags.options.command;
  const Emulation emulation = FindEmulator(command, qemu.sysroot);
  if (flags.is_dry_run)
    return WriteOutput("-", fmt::format("# With etmprof's plugin:\n{} {}\n",
                                        CommandLine(emulation.qemu), CommandLine(command)));
  read.inputs = {"-"};
  read.search.trusts_recorded_paths = true;
  CheckBeforeRecording(read, flags.raw_file);
  for (const std::string& path : {read.output, read.stats, flags.raw_file}) {
    if (IsSameFile(path, emulation.program))
      throw Error("{} is the program, and would be lost. Choose another name", path);
  }
  const auto [status, survivors] =
      RecordUnderQemu(emulation, flags.options, flags.raw_file, [&] { RunStore(read); });
  if (survivors) {
    const std::string warning = fmt::format(
        "the program ended before {} of its children, and the rest of their work is not recorded. "
        "Have it wait for them",
        survivors);
    if (read.demands.every_input) throw Error("{}", warning);
    PrintWarning(warning);
  }
  if (status == 0) return;
  if (read.demands.every_input)
    throw Error("the command ended with status {}, which --strict does not allow", status);
  PrintLine(fmt::format("The recorder, or the command under it, ended with status {}.", status));
}

void RunRecord(Request read, const DeviceFlags& flags) {
  const Diagnosis diagnosis = Diagnose(Survey(flags.device, kRecorders), flags.options.scope);
  const auto show = [](const Finding& finding) {
    PrintBlock(FindingText(finding, ColoursFor(stderr)));
  };
  if (const Finding* blocker = diagnosis.blocker()) {
    show(*blocker);
    if (!flags.forces && !flags.is_dry_run)
      throw Error(
          "the device is not ready to record. Fix the above, try anyway with --force, or record "
          "with --qemu, which needs no hardware");
  }
  if (read.keeps_stacks && diagnosis.source == Source::kSpe)
    throw Error("--stacks: the source is SPE, and {}", kSamplesHaveNoOrder);
  if (read.exclude_perf && diagnosis.recorder == Recorder::kPerf) {
    throw Error(
        "--exclude-perf is only for simpleperf. Use --exclude-process-name '^perf$' instead");
  }
  // Stacks need only their order, which any clock gives.
  const bool wants_clock = flags.options.timestamps && !read.keeps_stacks;
  for (const Finding& finding : diagnosis.findings) {
    const bool is_at_stake =
        finding.link == "timestamps" ? wants_clock : finding.link == "flushing";
    if (is_at_stake && finding.status == Finding::Status::kNote) show(finding);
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
    is_repairable = RunStore(read);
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

}  // namespace

void AddRecord(CLI::App& app, Invocation& run) {
  static DeviceFlags flags;
  static QemuFlags qemu;
  CLI::App& command =
      *app.add_subcommand("record",
                          "etmprof record --qemu -o app.blist -- ./app input\n"
                          "Record on a device or under QEMU, and leave a branch list");
  RecordOptions& options = flags.options;
  command.add_option("COMMAND", options.command, "After --: what to run");
  command.add_option("-o,--output", run.read.output, "The branch list to write")
      ->required()
      ->type_name("FILE");
  CLI::Option* emulated = command.add_flag("--qemu", qemu.is_chosen,
                                           "Run an AArch64 program here, with no trace hardware");
  command.add_option("--sysroot", qemu.sysroot, "--qemu: where its libraries are")
      ->type_name("DIR")
      ->needs(emulated)
      ->group(kMore);
  AddDeviceFlags(command, flags);
  command.get_option("--root")->group(kMore);
  command.add_option("-p,--pid", options.process, "Watch a running process")
      ->type_name("PID")
      ->check(CLI::PositiveNumber.description(""))
      ->excludes("-a")
      ->excludes("--app");
  CLI::Option* user = command.add_flag("--user")
                          ->description("Trace user space (the default, but for --kernel)")
                          ->group(kMore);
  command.add_option("--duration", options.seconds, "Stop after so many seconds")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber.description(""));
  AddStacks(command, run.read);
  command.add_flag("--dry-run", flags.is_dry_run, "Print the commands, and record nothing");
  for (CLI::Option* option :
       {command.add_option("--keep-raw", flags.raw_file, "Keep the recording itself too")
            ->type_name("FILE"),
        command
            .add_option("--flush-interval,--aux-flush-interval", options.flush_milliseconds,
                        "How often to empty the sink; for perf, 0 is never")
            ->type_name("MS")
            ->check(CLI::NonNegativeNumber.description("")),
        AddRepeatable(command, "--only", "FILE", options.traced_files,
                      "Trace only this binary of the device; repeatable"),
        command.add_flag("-z", options.compresses, "simpleperf: compress the recording"),
        command.add_flag("--timestamps", options.timestamps, "Put timestamps in the trace"),
        command.add_flag("--cycles", options.cycles, "Put cycle counts in the trace"),
        command.add_flag("--strobe", options.strobes, "perf: trace in short windows"),
        AddRepeatable(command, "--recorder-arg", "WORD", options.recorder_arguments,
                      "Pass a word to the recorder; repeatable"),
        command.add_flag("--force", flags.forces,
                         "Record though doctor finds something in the way"),
        command.add_option("--stats", run.read.stats, "Write the summary as JSON")
            ->type_name("FILE")})
    option->group(kMore);
  AddSelectionFlags(command, run.read);
  command.get_option("--symdir")->group(kMore);
  for (const char* name : {"--adb", "--ssh", "--root", "-a", "--kernel", "--app", "--recorder",
                           "--source", "--pid", "--flush-interval", "--only", "-z", "--timestamps",
                           "--cycles", "--strobe", "--recorder-arg", "--force"})
    command.get_option(name)->excludes(emulated);
  command.callback([&, user] {
    if (qemu.is_chosen && options.command.empty()) throw CLI::RequiredError("A COMMAND");
    if (qemu.is_chosen) return RunRecordUnderQemu(run.read, flags, qemu);
    if (options.command.empty() && !options.process && !options.scope.system_wide &&
        options.scope.app.empty())
      throw CLI::RequiredError("A COMMAND, --pid, --app or -a");
    options.timestamps |= run.read.keeps_stacks;  // They order a thread's trace.
    options.user = *user || !options.scope.kernel;
    RunRecord(run.read, flags);
  });
}

}  // namespace etmprof
