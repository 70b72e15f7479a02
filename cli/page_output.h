// What `report --html` and `diff --html` share.
#pragma once

#include "cli/session.h"
#include "report/page.h"

namespace etmprof {

// Refuses a page that would replace one of the session's inputs.
void RequirePageIsNoInput(Session& session, const std::string& page);

PageProfile ProfileForPage(Session& session, const BranchList& list, const Overview& overview);

}  // namespace etmprof
