#include "calls/first_runs.h"

#include "calls/replay.h"

namespace etmprof {

namespace {

struct FirstRuns : CallListener {
  explicit FirstRuns(PathInterpreter& interpreter) : interpreter(interpreter) {}

  void OnRun(ShadowStacks::Stack, uint32_t site, int64_t) override {
    has_run.resize(interpreter.sites());
    if (has_run[site]) return;
    has_run[site] = true;
    const Site& range = interpreter.site(site);
    starts[interpreter.NameOf(range.binary)].push_back(range.first);
  }

  PathInterpreter& interpreter;
  std::vector<bool> has_run;
  std::map<BinaryName, std::vector<uint64_t>> starts;
};

}  // namespace

std::vector<Section> FindFirstRuns(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel) {
  PathInterpreter interpreter(journal, finder, kernel);
  FirstRuns runs(interpreter);
  ReplayNewPaths(journal, interpreter, runs);
  std::vector<Section> sections;
  sections.reserve(runs.starts.size());
  for (auto& [name, order] : runs.starts) {
    sections.push_back({.label = {.path = name.path, .build_id = name.build_id, .role = name.role},
                        .first_runs = {std::move(order)}});
  }
  return sections;
}

}  // namespace etmprof
