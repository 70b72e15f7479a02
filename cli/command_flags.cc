// Each command's flags and help.
#include "cli/command_flags.h"

#include <fmt/format.h>

#include "cli/flags_command.h"

namespace etmprof {
namespace {

void AddShare(CLI::App& command, const char* name, double& share, const char* about) {
  command
      .add_option_function<double>(
          name,
          [name, &share](double given) {
            if (std::isnan(given) || given < 0 || given > 1)
              throw CLI::ValidationError(name, "write a share from 0 to 1");
            share = given;
          },
          about)
      ->type_name("SHARE");
}

CLI::App& AddReadingCommand(CLI::App& app, const char* name, const char* about, Request& flags) {
  CLI::App& command = *app.add_subcommand(name, about);
  AddInputs(command, flags);
  AddReadFlags(command, flags);
  return command;
}

CLI::Option* AddStacks(CLI::App& command, Request& flags,
                       const char* about = "Keep calling contexts; needs the binaries") {
  return command.add_flag("--stacks", flags.keeps_stacks, about);
}

void AddStore(CLI::App& app, const char* name, const char* about, Flags& flags) {
  CLI::App& command = AddReadingCommand(app, name, about, flags.read);
  command
      .add_option("-o,--output", flags.read.output,
                  "A branch list, or with DIR/ one for each build")
      ->required()
      ->type_name("FILE|DIR/");
  command
      .add_option_function<std::string>(
          "--trim",
          [&](const std::string& text) {
            const auto share = flags.store.kept_share = Weight::Parse(text);
            if (!share || Weight() < *share)
              throw CLI::ValidationError("--trim", "write a share up to 1, such as 0.999");
          },
          "Keep the hottest part that makes this share, such as 0.999")
      ->type_name("SHARE");
  AddStacks(command, flags.read);
  command.add_flag("--partial", flags.read.is_partial, "Part of a larger merge: it may be empty")
      ->group(kMore);
  command.callback([&] { RunStore(flags.read, flags.store); });
}

void AddProfile(CLI::App& app, Flags& flags) {
  CLI::App& command =
      AddReadingCommand(app, "profile",
                        "etmprof profile all.blist --symdir builds/ --for build/app -o app.afdo\n"
                        "Write a profile for a compiler or linker",
                        flags.read);
  std::map<std::string, const Format*> formats;
  std::vector<std::string_view> names;
  for (const Format& format : Formats())
    formats[std::string(names.emplace_back(format.name))] = &format;
  AddChoice(
      command, "--format", "FORMAT", flags.profile.format, formats,
      fmt::format("{} (default), {}", names[0], fmt::join(std::span(names).subspan(1), ", ")));
  command
      .add_option("-o,--output", flags.read.output, "One file, or with DIR/ a file for each binary")
      ->required()
      ->type_name("FILE|DIR/");

  AddRepeatable(command, "--for", "BINARY", flags.profile.targets,
                "The build that it must fit, or its folder; repeatable");
  ProfileOptions& options = flags.profile.options;
  const std::vector<std::pair<std::string_view, CLI::Option*>> own_flags = {
      {"llvm", command.add_flag("--symbol-list", options.symbol_list,
                                "llvm: what whole trace never ran is cold")},
      {"llvm", command.add_flag("--compress", options.compress, "llvm: compress the file")},
      {"llvm", command.add_flag("--md5", options.md5, "llvm: store names as MD5 hashes")},
      {"bolt",
       command.add_option("--bolt-version", options.bolt_version, "bolt: 22 (default) or 19")
           ->type_name("N")
           ->check(CLI::IsMember({19, 22}).description(""))},
      {"gcov", command
                   .add_option("--gcc-version", options.gcc_version,
                               "gcov: the GCC to write for (default: the binary's)")
                   ->type_name("N")
                   ->check(CLI::Range(12, 99).description(""))}};
  command
      .add_flag("--flow-sensitive", options.flow_sensitive,
                "llvm, llvm-text: keep such discriminators, in a second round")
      ->group(kMore);
  AddStacks(command, flags.read, "llvm, llvm-text: a context-sensitive profile");
  command.callback([&flags, own_flags] {
    const bool is_llvm = flags.profile.format->needs == Format::Needs::kLinesOrProbes;
    if (flags.profile.options.flow_sensitive && !is_llvm)
      throw CLI::ValidationError("--flow-sensitive", "is only for --format llvm and llvm-text");
    if (flags.read.keeps_stacks && !is_llvm &&
        flags.profile.format->order != Format::Order::kStacks)
      throw CLI::ValidationError("--stacks",
                                 "is only for --format llvm, llvm-text, folded and pprof");
    for (const auto& [format, option] : own_flags) {
      if (*option && format != flags.profile.format->name)
        throw CLI::ValidationError(option->get_name(),
                                   fmt::format("is only for --format {}", format));
    }
    RunProfile(flags.read, flags.profile);
  });
}

void AddInject(CLI::App& app, Flags& flags) {
  CLI::App& command =
      *app.add_subcommand("inject",
                          "etmprof inject -i perf.data --symdir build/ -o autofdo.txt\n"
                          "Stand in for `simpleperf inject`");
  AddRepeatable(command, "-i", "FILE,...", flags.read.inputs,
                "Inputs, or @LISTFILE (default: perf.data)")
      ->delimiter(',');
  command.add_option("-o", flags.read.output, "The file to write (default: perf_inject.data)")
      ->type_name("FILE");
  command
      .add_option("--output", flags.inject.output_format, "autofdo (default), bolt or branch-list")
      ->type_name("FORMAT")
      ->check([](const std::string& format) {
        return format == "profgen" ? "simpleperf does not say what profgen's addresses start from. "
                                     "Use `etmprof profile --format profgen`"
                                   : "";
      })
      ->check(CLI::IsMember({"autofdo", "bolt", "branch-list"}).description(""));
  for (const std::string flag : {"--per-app", "--only-profileable-app", "--add-version-code"}) {
    const auto refuse = [flag] {
      throw CLI::ValidationError(flag,
                                 "is not supported, since simpleperf does not say what it does. "
                                 "Choose an app's code with --binary, and write with -o DIR/");
    };
    command.add_flag_callback(flag, refuse)->trigger_on_parse()->group("");
  }
  command.add_flag("-z", flags.inject.compress, "Compress a branch list");
  command.add_option("--dump", flags.inject.dumped_list, "Print a branch list")->type_name("FILE");
  AddRepeatable(command, "--dump-etm", "TYPE,...", flags.inject.dumped_trace,
                "Print the trace: raw, packet or element")
      ->delimiter(',')
      ->check(CLI::IsMember({"raw", "packet", "element"}).description(""));
  command.add_option("--log")->description("Ignored")->type_name("LEVEL")->group(kMore);
  AddSelectionFlags(command, flags.read);
  command.callback([&] {
    if (flags.read.inputs.empty()) flags.read.inputs = {"perf.data"};
    if (flags.read.output.empty()) flags.read.output = "perf_inject.data";
    RunInject(flags.read, flags.inject);
  });
}

// What `report` and `diff` share.
void AddListing(CLI::App& command, auto& flags) {
  command.add_option("--html", flags.html, "Write one self-contained page")->type_name("FILE");
  AddRepeatable(command, "--source-dir", "DIR", flags.source_folders,
                "Where source is, if it has moved; repeatable")
      ->group(kMore);
  command
      .add_option_function<size_t>(
          "--top", [&flags](size_t rows) { flags.given_rows = flags.rows = rows; },
          fmt::format("Rows in each table (default: {}); in a page, functions with code",
                      flags.rows))
      ->type_name("N")
      ->check(CLI::Range(1, INT32_MAX).description(""));
  command.add_flag("--json", flags.json, "Print everything as JSON");
}

void AddReport(CLI::App& app, Flags& flags) {
  CLI::App& command =
      AddReadingCommand(app, "report",
                        "etmprof report all.blist --symdir build/ --html report.html\n"
                        "Show what ran, and what was lost",
                        flags.read);
  ReportFlags& report = flags.report;
  AddStacks(command, flags.read);
  CLI::Option* annotate =
      command
          .add_option("--annotate", report.annotated, "Show a function's disassembly, with counts")
          ->type_name("NAME");
  command.add_flag("--source", report.shows_source, "Show its source instead")->needs(annotate);
  command.add_option("--callers", report.callers_of, "Show a function's callers and callees")
      ->type_name("NAME");
  AddListing(command, report);
  command.callback([&] {
    flags.read.output = report.html;
    flags.read.keeps_stacks |= !report.callers_of.empty();
    RunReport(flags.read, report);
  });
}

void AddDiff(CLI::App& app, Flags& flags) {
  CLI::App& command =
      *app.add_subcommand("diff",
                          "etmprof diff old/ new/ --symdir builds/ --binary app --fail-under 0.9\n"
                          "Compare two sets of inputs, across builds too");
  command.add_option("OLD", flags.diff.before, "A recording, list, folder, archive or @LISTFILE")
      ->required();
  command.add_option("NEW", flags.diff.after, "Another")->required();
  AddReadFlags(command, flags.read);
  command.remove_option(command.get_option("--stats"));
  command.add_flag("--normalize", flags.read.normalizes, "Scale each input to the same size")
      ->group(kMore);
  AddShare(command, "--fail-under", flags.diff.least_overlap,
           "Fail if the overlap is less, such as 0.9");
  AddListing(command, flags.diff);
  command.callback([&] {
    flags.read.output = flags.diff.html;
    RunDiff(flags.read, flags.diff);
  });
}

void AddDump(CLI::App& app, Flags& flags) {
  CLI::App& command =
      AddReadingCommand(app, "dump",
                        "etmprof dump perf.data --packets --cpu 2 | less\n"
                        "Print the counts, or a recording's records or trace, as text",
                        flags.read);
  DumpFlags& dump = flags.dump;
  command.add_flag("--records", dump.records, "List the records of a perf.data file");
  command.add_flag("--packets", dump.listing.packets, "List the trace's packets");
  command.add_flag("--ranges", dump.listing.ranges, "List the decoded ranges, in order");
  CLI::Option* cpus = AddRepeatable(command, "--cpu", "N,...", dump.listing.cpus,
                                    "With those three: only these CPUs")
                          ->delimiter(',');
  command.add_flag("--digests", dump.digests, "List the inputs, each with a digest of its bytes")
      ->group(kMore);
  command.add_flag("--recordings", dump.recordings, "List the id of each recording in each input")
      ->group(kMore);
  command.callback([&flags, &dump, cpus] {
    if (*cpus && !dump.records && !dump.listing.ShowsTrace())
      throw CLI::RequiresError("--cpu", "--records, --packets or --ranges");
    RunDump(flags.read, dump);
  });
}

void AddCheck(CLI::App& app, Flags& flags) {
  CLI::App& command = *app.add_subcommand("check",
                                          "etmprof check app.afdo build/app --fail-under 0.95\nSay "
                                          "how much of a profile applies to a build");
  command.add_option("PROFILE", flags.check.profile, "In the llvm, llvm-text or gcov format")
      ->required();
  command.add_option("BINARY", flags.check.binaries, "As it is built now, or a folder of them")
      ->required();
  AddShare(command, "--fail-under", flags.check.least_share,
           "The least share of its weight that must apply (default: 0.9)");
  command.callback([&] { RunCheck(flags.check); });
}

void AddFlags(CLI::App& app, Flags& flags) {
  CLI::App& command =
      *app.add_subcommand("flags",
                          "etmprof flags app.afdo --compiler \"$CC $CFLAGS\"\n"
                          "Print a compiler's flags, to trace a build or to use a profile");
  command.add_option("PROFILE", flags.profiles_to_use,
                     "A profile, a symbol order or both. With none, flags to trace a build");
  const CLI::Option* compiler =
      command.add_option("--compiler")
          ->description("clang, GCC or rustc, with the flags that you give it")
          ->type_name("CC")
          ->required();
  command.callback(
      [&flags, compiler] { RunFlags(compiler->as<std::string>(), flags.profiles_to_use); });
}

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
  AddChoice(command, "--recorder", "NAME", scope.recorder,
            {{"perf", Recorder::kPerf}, {"simpleperf", Recorder::kSimpleperf}},
            "perf or simpleperf (default: the platform's own)")
      ->group(kMore);
}

void AddDoctor(CLI::App& app, Flags& flags) {
  CLI::App& command =
      *app.add_subcommand("doctor",
                          "etmprof doctor --ssh root@board\n"
                          "Say whether a device can record trace, and what is in the way");
  AddDeviceFlags(command, flags.device);
  command.add_flag("--json", flags.device.json, "Print the findings as JSON");
  command.callback([&] { flags.status = RunDoctor(flags.device) ? 0 : 1; });
}

void AddRecord(CLI::App& app, Flags& flags) {
  CLI::App& command =
      *app.add_subcommand("record",
                          "etmprof record --ssh root@board -o app.blist -- ./app input\n"
                          "Record with the device's perf or simpleperf, and leave a branch list");
  DeviceFlags& device = flags.device;
  RecordOptions& options = device.options;
  command.add_option("COMMAND", options.command, "After --: what to run on the device");
  command.add_option("-o,--output", flags.read.output, "The branch list to write")
      ->required()
      ->type_name("FILE");
  AddDeviceFlags(command, device);
  command.get_option("--root")->group(kMore);
  command.add_option("-p,--pid", options.process, "Watch a running process")
      ->type_name("PID")
      ->check(CLI::PositiveNumber.description(""))
      ->excludes("-a")
      ->excludes("--app");
  CLI::Option* user =
      command.add_flag("--user")->description("Trace user space (the default, but for --kernel)");
  command.add_option("--duration", options.seconds, "Stop after so many seconds")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber.description(""));
  AddStacks(command, flags.read);
  command.add_flag("--dry-run", device.is_dry_run, "Print the commands, and record nothing");
  for (CLI::Option* option :
       {command.add_option("--keep-raw", device.raw_file, "Keep the recording itself too")
            ->type_name("FILE"),
        command
            .add_option("--flush-interval,--aux-flush-interval", options.flush_milliseconds,
                        "How often to empty the sink")
            ->type_name("MS")
            ->check(CLI::PositiveNumber.description("")),
        AddRepeatable(command, "--only", "FILE", options.traced_files,
                      "Trace only this binary of the device; repeatable"),
        command.add_flag("-z", options.compresses, "simpleperf: compress the recording"),
        command.add_flag("--timestamps", options.timestamps, "Put timestamps in the trace"),
        command.add_flag("--cycles", options.cycles, "Put cycle counts in the trace"),
        command.add_flag("--strobe", options.strobes, "perf: trace in short windows"),
        AddRepeatable(command, "--recorder-arg", "WORD", options.recorder_arguments,
                      "Pass a word to the recorder; repeatable"),
        command.add_flag("--force", device.forces,
                         "Record though doctor finds something in the way"),
        command.add_option("--stats", flags.read.stats, "Write the summary as JSON")
            ->type_name("FILE")})
    option->group(kMore);
  AddSelectionFlags(command, flags.read);
  command.get_option("--symdir")->group(kMore);
  command.callback([&flags, &options, user] {
    if (options.command.empty() && !options.process && !options.scope.system_wide &&
        options.scope.app.empty())
      throw CLI::RequiredError("A COMMAND, --pid, --app or -a");
    options.timestamps |= flags.read.keeps_stacks;  // They order a thread's trace.
    options.user = *user || !options.scope.kernel;
    RunRecord(flags.read, flags.device);
  });
}

// Otherwise `-o --strict` would write a file of that name.
void RefuseFlagsAsValues(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    if (option->get_positional() || option->check_lname("recorder-arg")) continue;
    option->check([&command](const std::string& value) {
      const bool is_flag =
          value.size() > 1 && value[0] == '-' && command.get_option_no_throw(value);
      return is_flag ? fmt::format("needs a value, and {} is another option", value) : "";
    });
  }
}

}  // namespace

void AddCommands(CLI::App& app, Flags& flags) {
  AddDoctor(app, flags);
  AddRecord(app, flags);
  AddStore(app, "decode",
           "etmprof decode perf.data --symdir build/ -o run.blist\n"
           "Decode recordings into a branch list",
           flags);
  AddStore(app, "merge",
           "etmprof merge all.blist uploads/ --symdir build/ -o all.blist\n"
           "Sum branch lists into one",
           flags);
  AddProfile(app, flags);
  AddFlags(app, flags);
  AddReport(app, flags);
  AddDiff(app, flags);
  AddCheck(app, flags);
  AddDump(app, flags);
  AddInject(app, flags);
  for (CLI::App* command : app.get_subcommands({})) RefuseFlagsAsValues(*command);
}

}  // namespace etmprof
