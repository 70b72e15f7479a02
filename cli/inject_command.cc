// `simpleperf inject`, translated to the other commands. docs/command-line.md has the differences.
#include <llvm/ADT/StringExtras.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/session.h"
#include "pipeline/checks.h"
#include "pipeline/input_list.h"
#include "pipeline/write_lists.h"

namespace etmprof {
namespace {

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

}  // namespace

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

}  // namespace etmprof
