#include "cli/page_output.h"

#include "io/error.h"

namespace etmprof {

void RequirePageIsNoInput(Session& session, const std::string& page) {
  for (const NamedInput& input : session.pipeline().inputs()) {
    if (!page.empty() && session.pipeline().store().Holds(input.path))
      throw Error("--html {} is an input, and would be lost. Write to another file", page);
  }
}

PageProfile ProfileForPage(Session& session, const BranchList& list, const Overview& overview) {
  PageProfile profile{{}, session.warnings(), list, overview};
  for (const NamedInput& argument : session.pipeline().request().Arguments())
    profile.inputs.push_back(argument.path);
  return profile;
}

}  // namespace etmprof
