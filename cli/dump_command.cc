#include "cli/session.h"
#include "io/output_file.h"
#include "report/dump.h"

namespace etmprof {

void RunDump(const ReadFlags& read, DumpFlags flags) {
  Session session(read);
  if (flags.listing.ShowsTrace()) {
    LinePrinter printer;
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
