// The command line: flags in, an exit status out.
#include <fmt/format.h>
#include <llvm/Config/llvm-config.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <sched.h>

#include <CLI/CLI.hpp>

#include "cli/messages.h"
#include "cli/read_flags.h"
#include "io/error.h"
#include "profile/format.h"

namespace etmprof {
namespace {

constexpr const char* kVersion = "0.1.0";
constexpr int kFailed = 1, kWrongUsage = 2;

size_t UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Every command's flags. Only one command runs.
struct Flags {
  ReadFlags read{.threads = UsableCores()};
  StoreFlags store;
  ProfileFlags profile;
  InjectFlags inject;
  DumpFlags dump;
  CheckFlags check;
};

CLI::App& AddReadingCommand(CLI::App& app, const char* name, const char* about, ReadFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, about);
  AddInputs(command, flags);
  AddReadFlags(command, flags);
  return command;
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
  command.add_flag("--partial", flags.read.is_partial, "Part of a larger merge: it may be empty")
      ->group(kMore);
  command.callback([&] { RunStore(flags.read, flags.store); });
}

void AddProfile(CLI::App& app, Flags& flags) {
  CLI::App& command =
      AddReadingCommand(app, "profile",
                        "etmprof profile all.blist --symdir build/ --binary app -o app.afdo\n"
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

  ProfileOptions& options = flags.profile.options;
  const std::vector<std::pair<std::string_view, CLI::Option*>> own_flags = {
      {"llvm", command.add_flag("--symbol-list", options.symbol_list,
                                "llvm: functions that never ran are cold")},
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
  command.callback([&flags, own_flags] {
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
      ->check(CLI::IsMember({"autofdo", "bolt", "branch-list"}).description(""));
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

void AddDump(CLI::App& app, Flags& flags) {
  CLI::App& command = AddReadingCommand(app, "dump",
                                        "etmprof dump perf.data --packets --cpu 2 | less\n"
                                        "Print a branch list as text",
                                        flags.read);
  command.add_flag("--digests", flags.dump.digests,
                   "List the inputs, each with a digest of its bytes");
  command.callback([&] { RunDump(flags.read, flags.dump); });
}

void AddCheck(CLI::App& app, Flags& flags) {
  CLI::App& command = *app.add_subcommand("check",
                                          "etmprof check app.afdo build/app --fail-under 0.95\nSay "
                                          "whether an LLVM profile has gone stale");
  command.add_option("PROFILE", flags.check.profile, "In the llvm or llvm-text format")->required();
  command.add_option("BINARY", flags.check.binaries, "As it is built now, with debug info")
      ->required();
  command
      .add_option("--fail-under", flags.check.least_share,
                  "The least share of its weight that must match (default: 0.9)")
      ->type_name("SHARE")
      ->check(CLI::Range(0.0, 1.0).description(""));
  command.callback([&] { RunCheck(flags.check); });
}

int Run(int argc, char** argv) {
  CLI::App app(
      "etmprof profile perf.data --symdir build/ -o app.afdo\n"
      "Turns Arm CoreSight trace into profiles for compilers and linkers",
      "etmprof");
  app.formatter(std::make_shared<Help>());
  app.set_help_all_flag("--help-all");
  app.set_version_flag("--version",
                       fmt::format("etmprof {} (LLVM {}, OpenCSD {})", kVersion,
                                   LLVM_VERSION_STRING, ocsd_get_version_str()),
                       "Print the versions of etmprof, LLVM and OpenCSD");
  app.require_subcommand(1);

  Flags flags;
  AddStore(app, "decode",
           "etmprof decode perf.data --symdir build/ -o run.blist\n"
           "Decode recordings into a branch list",
           flags);
  AddStore(app, "merge",
           "etmprof merge all.blist uploads/ --symdir build/ -o all.blist\n"
           "Sum branch lists into one",
           flags);
  AddProfile(app, flags);
  AddDump(app, flags);
  AddCheck(app, flags);
  AddInject(app, flags);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    const bool is_unknown = argc > 1 && argv[1][0] != '-' && app.get_subcommands().empty();
    if (is_unknown) PrintLine(fmt::format("There is no command '{}'.", argv[1]));
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  return 0;
}

}  // namespace
}  // namespace etmprof

int main(int argc, char** argv) {
  try {
    return etmprof::Run(argc, argv);
  } catch (const std::exception& error) {
    etmprof::PrintError(error.what());
    return etmprof::kFailed;
  }
}
