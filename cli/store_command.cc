#include "cli/messages.h"
#include "cli/output_names.h"
#include "cli/session.h"
#include "io/error.h"
#include "io/output_file.h"

namespace etmprof {

void RunStore(const ReadFlags& flags) {
  if (IsFolderOutput(flags.output))
    throw Error("-o {} is a folder. Name a file, such as all.blist", flags.output);
  Session session(flags);
  const BranchList list = session.Read(Session::Unresolved::kKeep);
  session.ReportMissingBinaries(list);
  const std::string file = SerializeBlist(list);
  WriteOutput(flags.output, file);
  PrintLine(fmt::format("Wrote {} ({}).", flags.output, Quantity(file.size(), "bytes")));
  session.WriteStats(list);
}

}  // namespace etmprof
