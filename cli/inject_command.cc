// `simpleperf inject`, translated to the other commands. docs/inject.md has the differences.
#include <llvm/ADT/StringExtras.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/read_flags.h"
#include "cli/session.h"
#include "pipeline/checks.h"
#include "pipeline/input_list.h"
#include "pipeline/write_lists.h"
#include "pipeline/write_profiles.h"
#include "profile/format.h"

namespace etmprof {
namespace {

struct InjectFlags {
  std::string output_format = "autofdo";
  bool compress = false;
  std::string dumped_list;
  std::set<std::string> dumped_trace;
};

// simpleperf's lists may have several paths on a line.
std::vector<std::string> WithListsSplit(const std::vector<std::string>& arguments) {
  std::vector<std::string> inputs;
  for (const std::string& argument : arguments) {
    for (const std::string& line : ExpandListFile(argument)) {
      std::error_code error;
      llvm::SmallVector<llvm::StringRef> words = {line};
      if (argument.starts_with('@') && !std::filesystem::exists(line, error)) {
        words.clear();
        llvm::SplitString(line, words);
      }
      for (const llvm::StringRef word : words) inputs.push_back(word.str());
    }
  }
  return inputs;
}

void StoreForSimpleperf(const Request& read, bool compress) {
  Session session(Plan::ForSimpleperfList(read));
  BranchList sum = session.pipeline().Sum().AllCounts();
  // Such trace needed the code that was withheld, and the writer has the right words for that.
  (sum.TotalLosses()[Loss::kNeedsBinary] ? ReportSum : CheckCounts)(sum, session.pipeline());
  WriteSimpleperfList(std::move(sum), compress, session.pipeline());
  PrintLine(fmt::format("Wrote {}.", read.output));
}

void RunInject(Request read, const InjectFlags& flags) {
  if (!flags.dumped_list.empty()) {
    read.inputs = {flags.dumped_list};
    read.output.clear();
    return RunDump(read, {});
  }
  read.inputs = WithListsSplit(read.inputs);
  read.keeps_duplicates = true;
  read.weighs_samples = false;
  // A list must go on saying which build ran.
  read.sums_builds = read.search.allows_other_build && flags.output_format != "branch-list";
  if (!flags.dumped_trace.empty()) {
    Request listed = read;
    listed.output.clear();
    RunDump(listed, {.listing = {.bytes = flags.dumped_trace.contains("raw"),
                                 .packets = flags.dumped_trace.contains("packet"),
                                 .ranges = flags.dumped_trace.contains("element")}});
  }
  if (flags.output_format == "branch-list") return StoreForSimpleperf(read, flags.compress);
  const Format& format =
      flags.output_format == "bolt" ? SimpleperfBoltFormat() : FormatNamed("autofdo");
  RunProfile(read, {.format = &format, .allows_several_builds = true});
}

}  // namespace

void AddInject(CLI::App& app, Invocation& run) {
  static InjectFlags flags;
  CLI::App& command =
      *app.add_subcommand("inject",
                          "etmprof inject -i perf.data --symdir build/ -o autofdo.txt\n"
                          "Stand in for `simpleperf inject`");
  AddRepeatable(command, "-i", "FILE,...", run.read.inputs,
                "Inputs, or @LISTFILE (default: perf.data)")
      ->delimiter(',');
  command.add_option("-o", run.read.output, "The file to write (default: perf_inject.data)")
      ->type_name("FILE");
  command.add_option("--output", flags.output_format, "autofdo (default), bolt or branch-list")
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
  command.add_flag("-z", flags.compress, "Compress a branch list");
  command.add_option("--dump", flags.dumped_list, "Print a branch list")->type_name("FILE");
  AddRepeatable(command, "--dump-etm", "TYPE,...", flags.dumped_trace,
                "Print the trace: raw, packet or element")
      ->delimiter(',')
      ->check(CLI::IsMember({"raw", "packet", "element"}).description(""));
  command.add_option("--log")->description("Ignored")->type_name("LEVEL")->group(kMore);
  AddSelectionFlags(command, run.read);
  command.callback([&] {
    if (run.read.inputs.empty()) run.read.inputs = {"perf.data"};
    if (run.read.output.empty()) run.read.output = "perf_inject.data";
    RunInject(run.read, flags);
  });
}

}  // namespace etmprof
