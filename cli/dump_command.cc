#include "cli/session.h"
#include "io/output_file.h"
#include "report/dump.h"

namespace etmprof {

void RunDump(const ReadFlags& flags) {
  Session session(flags);
  const BranchList list = session.Read(Session::Unresolved::kKeep);
  session.ReportMissingBinaries(list);
  session.WriteStats(list);
  WriteOutput("-", Dump(list));
}

}  // namespace etmprof
