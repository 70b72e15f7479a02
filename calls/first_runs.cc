#include "calls/first_runs.h"

#include "calls/chains.h"
#include "calls/path_interpreter.h"

namespace etmprof {

std::vector<Section> FindFirstRuns(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel) {
  PathInterpreter interpreter(journal, finder, kernel);
  std::map<BinaryName, std::vector<uint64_t>> starts;
  std::vector<bool> is_seen(journal.elements()), has_run;
  std::vector<Journal::Word> words;
  TraceElement scratch;
  for (const Fragment* fragment : FragmentsInOrder(journal)) {
    journal.Read(*fragment, words);
    for (size_t at = 0; at < words.size();) {
      const Journal::Word word = words[at];
      const TraceElement& element = journal.ElementAt(words, at, scratch);
      if (word != Journal::kSpeltOut) {
        if (is_seen[word]) continue;
        is_seen[word] = true;
      }
      for (const PathEffect::BlockRun& run : interpreter.EffectOf(element).runs) {
        has_run.resize(interpreter.sites());
        if (has_run[run.range]) continue;
        has_run[run.range] = true;
        const Site& range = interpreter.site(run.range);
        starts[interpreter.NameOf(range.binary)].push_back(range.first);
      }
    }
  }
  std::vector<Section> sections;
  sections.reserve(starts.size());
  for (auto& [name, order] : starts) {
    sections.push_back({.label = {.path = name.path, .build_id = name.build_id, .role = name.role},
                        .first_runs = {std::move(order)}});
  }
  return sections;
}

}  // namespace etmprof
