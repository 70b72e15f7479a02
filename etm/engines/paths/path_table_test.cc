#include "etm/engines/paths/path_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace etmprof {
namespace {

TEST(PathTable, CountsDoNotDependOnWhenItIsCleared) {
  for (const size_t max_paths : {100, 1000000}) {
    std::map<std::pair<CodeId, std::string>, uint64_t> added, drained;
    PathTable table(
        [&](const PathTable::Key& key, Bytes atoms, uint64_t count) {
          drained[{key.start, std::string(AsText(atoms))}] += count;
        },
        max_paths);
    std::mt19937 random(2);
    std::vector<PathTable::Key> keys;
    const auto add = [&](CodeId start, const std::string& atoms) {
      uint64_t word = 0;
      atoms.copy(reinterpret_cast<char*>(&word), sizeof word);
      keys.push_back({atoms.size() <= 6 ? word : table.WordFor(AsBytes(atoms)), start, 1});
      ++added[{start, atoms}];
    };
    // Two paths come often enough that a slot's short count wraps, and ends on 0.
    for (int turn = 0; turn < 2 << 16; ++turn) {
      add(1 + random() % 500, std::string(1 + random() % 12, static_cast<char>(0xf8 + turn % 4)));
      add(600, "\xf7");
      add(600, std::string(20, '\xf7'));
      if (turn % 100 == 0) table.Count(std::exchange(keys, {}));
    }
    table.Count(keys);
    table.Drain();
    EXPECT_EQ(drained, added);
  }
}

}  // namespace
}  // namespace etmprof
