// The command line: flags in, an exit status out.
#include <fmt/format.h>
#include <llvm/Config/llvm-config.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <sched.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "io/error.h"
#include "io/process_guard.h"

namespace etmprof {
namespace {

constexpr const char* kVersion = "0.1.0";
constexpr int kFailed = 1, kWrongUsage = 2;

size_t UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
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

  Invocation run{.read = {.threads = UsableCores()}};
  for (const auto add : {AddDoctor, AddRecord, AddDecodeAndMerge, AddProfile, AddFlags, AddReport,
                         AddDiff, AddCheck, AddDump, AddInject})
    add(app, run);
  for (CLI::App* command : app.get_subcommands({})) RefuseFlagsAsValues(*command);
  std::vector<const char*> words(argv, argv + argc);
  if (argc > 1 && std::string_view(argv[1]) == "help") {
    words.erase(words.begin() + 1);
    words.push_back("--help");
  }
  try {
    app.parse(words.size(), words.data());
  } catch (const CLI::ParseError& error) {
    const bool is_unknown = words.size() > 1 && words[1][0] != '-' && app.get_subcommands().empty();
    if (is_unknown) PrintLine(fmt::format("There is no command '{}'.", words[1]));
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  } catch (const ClosedPipe&) {
    // Someone has read enough of a listing. Any other output is of no use unless it is whole.
    if (!app.got_subcommand("dump") && !app.got_subcommand("report")) throw;
  }
  return run.status;
}

// A file that was cut short is the cause of whatever else went wrong.
int RunGuarded(int argc, char** argv) {
  const ProcessGuard process;
  try {
    const int status = Run(argc, argv);
    process.RequireNoFileWasCut();
    return status;
  } catch (const std::runtime_error&) {
    process.RequireNoFileWasCut();
    throw;
  }
}

}  // namespace
}  // namespace etmprof

int main(int argc, char** argv) {
  // Even the last message may go to a closed pipe or a full file.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  int status = etmprof::kFailed;
  try {
    status = etmprof::RunGuarded(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs(
        "error: out of memory. Use a smaller -j, choose binaries with --binary, or raise the limit "
        "(ulimit -v).\n",
        stderr);
  } catch (const std::exception& error) {
    etmprof::PrintError(error.what());
  }
  if (status != 0 && argc > 1 && std::string_view(argv[1]) == "flags")
    std::puts(etmprof::kFlagOfFailure);
  return status;
}
