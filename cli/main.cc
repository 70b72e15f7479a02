// The command line: flags in, an exit status out.
#include <fmt/format.h>
#include <llvm/Config/llvm-config.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <re2/re2.h>
#include <sched.h>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/messages.h"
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

std::string RegexProblem(const std::string& pattern) { return RE2(pattern, RE2::Quiet).error(); }

void AddBareTraceFlags(CLI::App& command, ReadFlags& flags) {
  constexpr const char* kGroup = "For files that hold bare trace";
  static const std::map<std::string, Protocol> kProtocols = {{"etmv4", Protocol::kEtmV4},
                                                             {"ete", Protocol::kEte},
                                                             {"etmv3", Protocol::kEtmV3},
                                                             {"ptm", Protocol::kPtm}};
  CLI::Option* elf =
      command.add_option("--elf", flags.programs, "The program that ran; repeatable")
          ->type_name("FILE")
          ->allow_extra_args(false)
          ->group(kGroup);
  for (CLI::Option* option :
       {command.add_flag("--framed", flags.is_framed, "The trace is in CoreSight frames"),
        command
            .add_option_function<std::string>(
                "--protocol",
                [&](const std::string& name) { flags.protocol = kProtocols.at(name); },
                "etmv4 (default), ete, etmv3 or ptm")
            ->type_name("NAME")
            ->check(CLI::IsMember(kProtocols).description("")),
        command.add_option("--register", flags.registers, "Such as TRCCONFIGR=0x1001; repeatable")
            ->type_name("NAME=VALUE")
            ->allow_extra_args(false)}) {
    option->needs(elf)->group(kGroup);
  }
}

CLI::App& AddReadingCommand(CLI::App& app, const char* name, const char* about, ReadFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, about);
  command
      .add_option("INPUT", flags.inputs,
                  "Recordings, snapshots, branch lists, folders, @LISTFILE or -")
      ->required()
      ->type_name("");
  command
      .add_option("--symdir", flags.search.symdirs, "A folder or archive of binaries; repeatable")
      ->type_name("DIR")
      ->allow_extra_args(false);
  command
      .add_option("--binary", flags.binary_regex, "Only binaries whose recorded path has a match")
      ->type_name("REGEX")
      ->check(RegexProblem);
  command.add_option("-j,--jobs", flags.threads, "Threads (default: every core)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  static const std::map<std::string, Engine> kEngines = {
      {"auto", Engine::kAuto}, {"fast", Engine::kFast}, {"opencsd", Engine::kOpenCsd}};
  command
      .add_option_function<std::string>(
          "--engine", [&](const std::string& engine) { flags.engine = kEngines.at(engine); },
          "auto (default), fast or opencsd")
      ->type_name("ENGINE")
      ->check(CLI::IsMember(kEngines).description(""));
  command.add_option("--stats", flags.stats, "Write the summary as JSON")->type_name("FILE");
  command.add_flag("--strict", flags.strict, "Fail on any skipped input or missing binary");
  command.add_flag("--allow-mismatched-build-id", flags.search.allows_other_build,
                   "Take a binary by its name alone");
  command.add_flag("--exclude-perf", flags.exclude_perf, "Leave out simpleperf's own process");
  command
      .add_option("--exclude-process-name", flags.excluded_names,
                  "Leave out processes with a match in their name")
      ->type_name("REGEX")
      ->allow_extra_args(false)
      ->check(RegexProblem);
  AddBareTraceFlags(command, flags);
  return command;
}

int Run(int argc, char** argv) {
  CLI::App app(
      "Turns Arm CoreSight trace into profiles for compilers and linkers.\n"
      "  etmprof profile perf.data --symdir build/ -o app.afdo\n",
      "etmprof");
  app.set_version_flag("--version", fmt::format("etmprof {} (LLVM {}, OpenCSD {})", kVersion,
                                                LLVM_VERSION_STRING, ocsd_get_version_str()));
  app.require_subcommand(1);

  ReadFlags flags{.threads = UsableCores()};

  for (const auto& [name, about] : {std::pair("decode", "Decode recordings into a branch list"),
                                    std::pair("merge", "Sum branch lists into one")}) {
    AddReadingCommand(app, name, about, flags)
        .callback([&] { RunStore(flags); })
        ->add_option("-o,--output", flags.output, "The branch list to write")
        ->required()
        ->type_name("FILE");
  }

  std::vector<std::string> formats;
  for (const Format& format : Formats()) formats.emplace_back(format.name);
  std::string format = formats.front();
  CLI::App& profile = AddReadingCommand(app, "profile", "Write a profile for a compiler", flags);
  profile
      .add_option("--format", format,
                  fmt::format("One of {}; the default is {}", fmt::join(formats, ", "), format))
      ->type_name("FORMAT")
      ->check(CLI::IsMember(formats).description(""));
  profile.add_option("-o,--output", flags.output, "One file, or with DIR/ a file for each binary")
      ->required()
      ->type_name("FILE|DIR/");
  profile.callback([&] { RunProfile(flags, format); });

  AddReadingCommand(app, "dump", "Print a branch list as text", flags).callback([&] {
    RunDump(flags);
  });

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
