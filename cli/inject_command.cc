// `simpleperf inject`, translated to the other commands. docs/simpleperf.md lists the differences.
#include <llvm/ADT/StringExtras.h>

#include "branchlist/simpleperf_writer.h"
#include "cli/input_list.h"
#include "cli/messages.h"
#include "cli/session.h"
#include "io/output_file.h"
#include "resolve/simpleperf_addresses.h"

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

void WriteSimpleperfList(const ReadFlags& flags, bool compress) {
  Session session(flags);
  BranchList list = session.Read(Session::Unresolved::kKeepAll);
  std::vector<std::string> refusals;
  for (Section& section : list.TakeSections()) {
    if (!section.HasTrace()) continue;
    try {
      ToSimpleperfAddresses(section, session.finder());
      list.Add(std::move(section));
    } catch (const Error& error) {
      refusals.push_back(Describe(section.label) + " " + error.what());
    }
  }
  session.ReportRefusals(refusals, list.sections().size());
  WriteOutput(flags.output, SerializeSimpleperfList(list, compress));
  PrintLine(fmt::format("Wrote {}.", flags.output));
}

}  // namespace

void RunInject(ReadFlags read, const InjectFlags& flags) {
  if (!flags.dumped_list.empty()) {
    read.inputs = {flags.dumped_list};
    return RunDump(read, {});
  }
  read.inputs = WithListsSplit(read.inputs);
  read.keeps_duplicates = true;
  if (!flags.dumped_trace.empty()) {
    RunDump(read, {.listing = {.bytes = flags.dumped_trace.contains("raw"),
                               .packets = flags.dumped_trace.contains("packet"),
                               .ranges = flags.dumped_trace.contains("element")}});
  }
  if (flags.output_format == "branch-list") return WriteSimpleperfList(read, flags.compress);
  const Format& format =
      flags.output_format == "bolt" ? SimpleperfBoltFormat() : FormatNamed("autofdo");
  RunProfile(read, {.format = &format, .allows_several_builds = true});
}

}  // namespace etmprof
