#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>

#include "etm/packets/deframer.h"
#include "etm/packets/path_batch.h"
#include "tests/tracegen/formatter.h"

namespace etmprof {
namespace {

// Mostly the packets that a batch takes, with payloads of any length, and some that it does not.
std::string RandomPackets(std::mt19937& random) {
  constexpr auto kHeaders =
      std::to_array<uint8_t>({0x02, 0x03, 0x0c, 0x0e, 0x0f, 0x15, 0x88, 0x90, 0x92, 0x95, 0x95,
                              0x9a, 0x9d, 0xc3, 0xf7, 0xf9, 0x71});
  std::string bytes(kAsyncPacket);
  while (bytes.size() < 6000) {
    const uint8_t header = kHeaders[random() % kHeaders.size()];
    bytes += static_cast<char>(header);
    // Where the packet is shorter, the rest of these are atoms and a cycle count.
    for (size_t more = random() % 5; more > 0; --more) bytes += static_cast<char>(0xc0 | random());
    bytes += static_cast<char>(0x10 | random() % 16);
  }
  return bytes;
}

TEST(PathBatch, FindsTheAtomsAndAddressesThatThePacketReaderDoes) {
  std::mt19937 random(3);
  const auto batch = std::make_unique<PathBatch>();
  size_t compared = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const TraceUnit unit{.idr0 = trial % 2 ? 0x28000ea1U : 0};
    const std::string bytes = RandomPackets(random);
    PacketReader reader(unit, AsBytes(bytes));
    for (reader.Next(), reader.Next(); !reader.done(); reader.Next()) {
      PacketReader::Cursor cursor = reader.cursor();
      batch->Scan(unit, AsBytes(bytes), cursor);
      size_t addresses = 0;
      uint32_t atoms = 0;
      while (reader.cursor().offset < cursor.offset) {
        const Packet packet = reader.Next();
        ASSERT_NE(packet.type, Packet::Type::kBad);
        ASSERT_EQ(batch->AtomsFrom(atoms) & ((1U << packet.atom_count) - 1), packet.atom_bits);
        atoms += packet.atom_count;
        if (packet.type != Packet::Type::kAddress) continue;
        ASSERT_EQ(batch->AtomsBefore(addresses), atoms);
        ASSERT_EQ(batch->address(addresses++), packet.address);
      }
      ASSERT_EQ(reader.cursor().offset, cursor.offset);
      ASSERT_EQ(reader.cursor().history, cursor.history);
      ASSERT_EQ(batch->addresses(), addresses);
      ASSERT_EQ(batch->AtomsBefore(addresses), atoms);
      compared += addresses;
      // A bad packet would leave the reader waiting for an A-sync.
      if (PacketReader(reader).Next().type == Packet::Type::kBad) {
        ++reader.cursor().offset;
        if (reader.done() || PacketReader(reader).Next().type == Packet::Type::kBad) break;
      }
    }
  }
  EXPECT_GT(compared, 1000);
}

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
