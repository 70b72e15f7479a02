#include "cli/commands.h"
#include "cli/session.h"
#include "etm/importers/perf/perf_file.h"
#include "etm/importers/perf/perf_listing.h"
#include "io/error.h"
#include "io/output_file.h"
#include "io/printable.h"
#include "report/dump.h"

namespace etmprof {

void RunDump(const Request& read, DumpFlags flags) {
  Session session(read, Output::kBranchList);
  Pipeline& pipeline = session.pipeline();
  LinePrinter printer;
  const auto print = std::ref(printer);
  if (flags.digests) {
    pipeline.ForEachInput([&](Input input) {
      if (const auto digest = input.Identify())
        printer(digest->Text() + " " + Printable(input.path.native()));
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
  const BranchList sum = pipeline.Sum();
  session.AddStats(sum);
  session.PrintAndCommit(Dump(sum));
}

}  // namespace etmprof
