#include "resolve/stacks/chains.h"
#include "resolve/stacks/replay.h"
#include "resolve/stacks/router.h"

namespace etmprof {

std::vector<Section> FindFirstRuns(const Journal& journal, BinaryFinder& finder,
                                   const KernelReadings& kernel) {
  Router router(journal, finder, kernel);
  std::map<BinaryName, std::vector<uint64_t>> starts;
  std::vector<bool> is_seen(journal.passages()), has_run;
  std::vector<Journal::Word> words;
  Passage scratch;
  for (const Fragment* fragment : FragmentsInOrder(journal)) {
    journal.Read(*fragment, words);
    for (size_t at = 0; at < words.size();) {
      const Journal::Word word = words[at];
      const Passage& passage = journal.PassageAt(words, at, scratch);
      if (word != Journal::kSpeltOut) {
        if (is_seen[word]) continue;
        is_seen[word] = true;
      }
      const Route& route = router.RouteOf(passage);
      has_run.resize(router.rows());
      for (const Route::Leg& leg : route.legs) {
        if (has_run[leg.range]) continue;
        has_run[leg.range] = true;
        const Row& range = router.row(leg.range);
        starts[router.NameOf(range.binary)].push_back(range.first);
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
