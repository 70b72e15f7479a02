#include <fmt/core.h>

#include "cli/messages.h"
#include "cli/session.h"
#include "io/output_file.h"

namespace etmprof {

void RunStore(const ReadFlags& flags, const std::string& output) {
  Session session(flags);
  const BranchList list = session.Read(Session::Unresolved::kKeep);
  session.ReportMissingBinaries(list);
  const std::string file = SerializeBlist(list);
  session.WriteStats(list);
  WriteOutput(output, file);
  PrintLine(fmt::format("Wrote {} ({}).", output, Quantity(file.size(), "bytes")));
}

}  // namespace etmprof
