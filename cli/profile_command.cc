#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "io/output_file.h"
#include "pipeline/checks.h"

namespace etmprof {
namespace {

void Announce(const WrittenProfile& profile) {
  const std::string order = profile.order_path();
  PrintLine(fmt::format("Wrote {}{} for {}.", profile.path, order.empty() ? "" : " and " + order,
                        profile.about));
  for (const std::string& note : profile.file.notes) PrintLine("  " + note);
  if (!profile.file.symbol_order.empty() && order.empty())
    PrintLine("  The symbol order is written only beside a file: use -o FILE.");
  if (IsStream(profile.path)) return;
  const char* lead = "  Use it with: ";
  for (const std::string& line : profile.file.usage)
    PrintLine(std::exchange(lead, "         then: ") + line);
}

}  // namespace

void RunProfile(const Request& read, const ProfileRequest& flags) {
  const Request request = WithNeedsOf(flags, read);
  Session session(Plan::ForCounts(request));
  const BranchList sum = CheckedCounts(session.pipeline());
  session.AddStats(sum);
  std::ranges::for_each(WriteProfiles(sum, flags, session.pipeline()), Announce);
}

}  // namespace etmprof
