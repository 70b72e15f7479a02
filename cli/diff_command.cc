#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/session.h"
#include "io/output_file.h"
#include "pipeline/checks.h"
#include "report/comparison.h"

namespace etmprof {
namespace {

struct Side {
  Side(Request read, const std::string& input)
      : flags((read.inputs = {input}, std::move(read))),
        session(flags, Output::kOther, Session::Voice::kQuiet),
        list(session.pipeline().Sum()),
        binaries(ExaminedBinary::AllIn(list, session.pipeline().finder())) {
    if (flags.demands.every_binary) RequireEveryBinary(list, session.pipeline().finder());
    if (std::ranges::none_of(binaries, &ExaminedBinary::instructions))
      throw Error("{}: none of its binaries was found, so it has no counts. Add them with --symdir",
                  input);
  }

  const Request flags;
  Session session;
  const BranchList list;
  const std::vector<std::unique_ptr<ExaminedBinary>> binaries;
};

}  // namespace

void RunDiff(const Request& read, const DiffFlags& flags) {
  const Side before(read, flags.before), after(read, flags.after);
  const Comparison comparison(before.binaries, after.binaries);
  WriteOutput("-",
              flags.json ? comparison.Json() : comparison.Text(flags.rows, ColoursFor(stdout)));
  const bool is_under = comparison.overlap < flags.least_overlap;
  if (flags.least_overlap > 0 &&
      (!comparison.missing_binaries.empty() ||
       (is_under && comparison.overlap + comparison.uncompared >= flags.least_overlap))) {
    throw Error(
        "--fail-under cannot judge what was not compared. Add the unstripped binaries with "
        "--symdir, or choose with --binary");
  }
  if (is_under) {
    throw Error(
        "the overlap, {:g}, is under {:g}. The functions that gained and lost most show why",
        comparison.overlap, flags.least_overlap);
  }
}

}  // namespace etmprof
