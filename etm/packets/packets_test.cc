#include <gtest/gtest.h>

#include <map>
#include <random>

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

}  // namespace
}  // namespace etmprof
