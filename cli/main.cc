// The command line: flags in, an exit status out.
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

CLI::App& AddReadingCommand(CLI::App& app, const char* name, const char* about, ReadFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, about);
  command
      .add_option("INPUT", flags.inputs,
                  "Recordings, snapshots, branch lists, folders, @LISTFILE or -")
      ->required()
      ->type_name("");
  command.add_option("--symdir", flags.search.symdirs, "Look for binaries under DIR; repeatable")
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
  std::string output;
  for (const auto& [name, about] : {std::pair("decode", "Decode recordings into a branch list"),
                                    std::pair("merge", "Sum branch lists into one")}) {
    AddReadingCommand(app, name, about, flags)
        .callback([&] { RunStore(flags, output); })
        ->add_option("-o,--output", output, "The branch list to write")
        ->required()
        ->type_name("FILE");
  }

  std::vector<std::string> formats;
  for (const Format& format : Formats()) formats.emplace_back(format.name);
  std::string format = formats.front();
  CLI::App& profile = AddReadingCommand(app, "profile", "Write a profile for a compiler", flags);
  profile.add_option("--format", format, "The default is " + format)
      ->type_name("")
      ->check(CLI::IsMember(formats));
  profile.add_option("-o,--output", output, "One file, or with DIR/ a file for each binary")
      ->required()
      ->type_name("FILE|DIR/");
  profile.callback([&] { RunProfile(flags, format, output); });

  AddReadingCommand(app, "dump", "Print a branch list as text", flags).callback([&] {
    RunDump(flags);
  });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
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
