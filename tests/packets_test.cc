#include <gtest/gtest.h>

#include <map>
#include <random>

#include "etm/flow/path_table.h"
#include "etm/packets/deframer.h"
#include "tests/tracegen/formatter.h"

namespace etmprof {
namespace {

TEST(Deframer, UndoesTheFormatterWhereverIdsChange) {
  std::mt19937 random(1);
  for (const size_t longest_run : {1, 2, 3, 20, 200, 10000}) {
    std::map<uint8_t, std::string> streams;
    tracegen::Formatter formatter;
    while (formatter.size() < 50000) {
      const uint8_t id = 1 + random() % 0x6f;
      std::string run(1 + random() % longest_run, 0);
      for (char& byte : run) byte = static_cast<char>(random());
      streams[id] += run;
      formatter.Add(id, run);
    }
    const std::string frames = formatter.TakeFrames();

    Deframer deframer;
    const size_t half = frames.size() / 32 * 16;
    ASSERT_EQ(deframer.Feed(AsBytes(frames).first(half)), half);
    ASSERT_EQ(deframer.Feed(AsBytes(frames).subspan(half)), frames.size() - half);
    for (const auto& [id, bytes] : streams)
      EXPECT_EQ(AsText(deframer.stream(id)), bytes) << int{id};
  }
}

TEST(Deframer, StopsAtABarrier) {
  tracegen::Formatter formatter;
  formatter.Add(0x10, "fourteen bytes");
  const std::string frame = formatter.TakeFrames();
  Deframer deframer;
  EXPECT_EQ(deframer.Feed(AsBytes(frame + std::string(tracegen::Formatter::kBarrier) + frame)),
            16U);
  EXPECT_EQ(AsText(deframer.stream(0x10)), "fourteen bytes");
}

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
