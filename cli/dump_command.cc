#include "branchlist/blist_file.h"
#include "cli/commands.h"
#include "cli/read_flags.h"
#include "cli/session.h"
#include "io/error.h"
#include "io/output_file.h"
#include "io/printable.h"
#include "pipeline/checks.h"
#include "pipeline/duplicates.h"
#include "recording/perf/perf_file.h"
#include "recording/perf/perf_listing.h"
#include "report/dump.h"

namespace etmprof {
namespace {

// None if the input cannot be read. Merging it says why.
std::vector<uint64_t> RecordingsIn(Input& input, Duplicates& duplicates) {
  std::vector<uint64_t> ids;
  try {
    const auto holdings = duplicates.IdentityOf(input).holdings;
    if (!holdings) return {};
    if (input.file && IsBlist(input.file->Peek(kBytesToRecognise)))
      ParseBlist(input.file->ReadToEnd().view, [](const SectionLabel&) { return false; });
    for (const HeldRecording& recording : *holdings->recordings) ids.push_back(recording.id);
  } catch (const Error&) {
    return {};
  }
  return ids;
}

}  // namespace

void RunDump(const Request& read, DumpFlags flags) {
  Session session(Plan::ForBranchList(read));
  Pipeline& pipeline = session.pipeline();
  LinePrinter printer;
  const auto print = std::ref(printer);
  if (flags.digests) {
    pipeline.ForEachInput([&](Input input) {
      if (const auto digest = input.DigestOfContent())
        printer(digest->Text() + " " + Printable(input.path.native()));
    });
    return printer.Flush();
  }
  if (flags.recordings) {
    Duplicates duplicates(read);
    pipeline.ForEachInput([&](Input input) {
      for (const uint64_t id : RecordingsIn(input, duplicates))
        printer(fmt::format("{:016x} {}", id, Printable(input.path.native())));
    });
    return printer.Flush();
  }
  if (flags.records) {
    pipeline.ForEachInput([&](Input input) {
      if (!input.problem.empty()) throw Error("{}", input.problem);
      if (!input.file || !IsPerfFile(input.file->Peek(kBytesToRecognise)))
        throw Error("is not a perf.data file, so it has no records. Leave --records out");
      ListPerfRecords(std::move(*input.file), flags.listing.cpus, print);
    });
  }
  if (flags.listing.ShowsTrace()) {
    flags.listing.print = print;
    pipeline.List(flags.listing);
  }
  if (flags.records || flags.listing.ShowsTrace()) {
    if (printer.lines() == 0)
      throw Error(
          "there is nothing to list. Give a recording, and with --cpu a CPU that --records shows");
    return printer.Flush();
  }
  StoredList list = pipeline.Sum();
  CheckList(list, pipeline);
  const BranchList sum = std::move(list).AllCounts();
  session.AddStats(sum);
  session.PrintAndCommit(Dump(sum));
}

void AddDump(CLI::App& app, Invocation& run) {
  static DumpFlags flags;
  CLI::App& command =
      AddReadingCommand(app, "dump",
                        "etmprof dump perf.data --packets --cpu 2 | less\n"
                        "Print the counts, or a recording's records or trace, as text",
                        run.read);
  command.add_flag("--records", flags.records, "List the records of a perf.data file");
  command.add_flag("--packets", flags.listing.packets, "List the trace's packets");
  command.add_flag("--ranges", flags.listing.ranges, "List the decoded ranges, in order");
  CLI::Option* cpus = AddRepeatable(command, "--cpu", "N,...", flags.listing.cpus,
                                    "With those three: only these CPUs")
                          ->delimiter(',');
  command.add_flag("--digests", flags.digests, "List the inputs, each with a digest of its bytes")
      ->group(kMore);
  command.add_flag("--recordings", flags.recordings, "List the id of each recording in each input")
      ->group(kMore);
  command.callback([&, cpus] {
    if (*cpus && !flags.records && !flags.listing.ShowsTrace())
      throw CLI::RequiresError("--cpu", "--records, --packets or --ranges");
    RunDump(run.read, flags);
  });
}

}  // namespace etmprof
