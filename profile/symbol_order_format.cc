// lld's symbol ordering file: the functions that ran, with callers near their callees.
#include "io/error.h"
#include "profile/compiler_flags.h"
#include "profile/format.h"
#include "symbolize/code/call_graph.h"

namespace etmprof {

void CheckForSymbolOrder(const Subject& subject) {
  const Execution& execution = *subject.execution;
  if (!CallGraph(execution).functions.empty()) return;
  throw Error(
      "has no symbol for any function that ran, in {}. Add the unstripped file with --symdir",
      execution.binary().fullest().path());
}

ProfileFile WriteSymbolOrder(std::span<Subject> subjects, const ProfileOptions& options) {
  const CallGraph graph(*subjects[0].execution);
  std::vector<uint64_t> sizes;
  sizes.reserve(graph.functions.size());
  for (const CallGraph::Function& function : graph.functions)
    sizes.push_back(function.symbol->size);
  return {.content = graph.SymbolOrder(sizes), .usage = {CommandThatUses(options.file)}};
}

}  // namespace etmprof
