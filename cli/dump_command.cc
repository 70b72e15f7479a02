#include "cli/session.h"
#include "io/output_file.h"
#include "io/printable.h"
#include "report/dump.h"

namespace etmprof {

void RunDump(const ReadFlags& read, DumpFlags flags) {
  Session session(read);
  LinePrinter printer;
  if (flags.digests) {
    session.ForEachInput([&](Input input) {
      if (const auto digest = input.Identify())
        printer(digest->Text() + " " + Printable(input.path.native()));
    });
    return printer.Flush();
  }
  if (flags.listing.ShowsTrace()) {
    flags.listing.print = std::ref(printer);
    session.List(flags.listing);
    return printer.Flush();
  }
  const BranchList list = session.Read(Session::Unresolved::kKeep);
  session.ReportMissingBinaries(list);
  session.WriteStats(list);
  WriteOutput("-", Dump(list));
}

}  // namespace etmprof
