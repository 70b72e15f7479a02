#include <gmock/gmock.h>

#include <random>

#include "spe/flow_fit.h"
#include "spe/record_reader.h"

namespace etmprof {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

std::string Packet(std::string header, uint64_t payload, size_t size) {
  AppendValues(header, payload);
  return header.substr(0, header.size() - sizeof payload + size);
}

std::string Padding(size_t size) { return std::string(size, 0); }

std::vector<std::string> Read(const std::string& bytes, size_t damaged_bytes = 0) {
  SpeRecordReader reader(AsBytes(bytes));
  std::vector<std::string> records;
  for (SpeRecord record; reader.Next(record);) records.push_back(record.Text());
  EXPECT_EQ(reader.damaged_bytes(), damaged_bytes);
  return records;
}

const std::string kEnd = "\x01";
const std::string kBranch = Packet("\xb0", 0x8000000000400100, 8) + Packet("\x4a", 0, 1) +
                            Packet("\x42", 0x82, 1) + Packet("\xb1", 0x8000000000400200, 8) + kEnd;
const std::string kBranchText = "branch at 400100 to 400200, mispredicted";

// The values, and the order of the packets, are those of two records from a server's kernel in the
// tests of Google's perf_data_converter.
TEST(SpeRecords, ALoadAndABranchAsHardwareWroteThem) {
  const std::string load = Packet("\xb0", 0xc0ffba66eda1c2d0, 8) + Padding(5) +
                           Packet("\x65", 0x5f80, 4) + Packet("\x49", 0, 1) +
                           Packet("\x52", 0x16, 2) + Packet("\x99", 4, 2) + Packet("\x98", 12, 2) +
                           Packet("\xb2", 0xff0e3703096b28, 8) + Packet("\x9a", 1, 2) + Padding(9) +
                           Packet("\x43", 0, 1) + Padding(2) + Packet("\x71", 44731163950, 8);
  const std::string branch = Packet("\xb0", 0xc0ffba66edefb0e0, 8) + Padding(5) +
                             Packet("\x65", 14, 4) + Packet("\x4a", 1, 1) +
                             Packet("\x52", 0x42, 2) + Packet("\x99", 16, 2) +
                             Packet("\x98", 17, 2) + Packet("\xb1", 0xc0ffba66edefb0e4, 8) +
                             Padding(16) + Packet("\x71", 44731164045, 8);
  ASSERT_EQ(load.size() + branch.size(), 128);
  EXPECT_THAT(Read(load + branch),
              ElementsAre("load or store at ffffba66eda1c2d0, thread 24448, timestamp 44731163950",
                          "branch at ffffba66edefb0e0 to ffffba66edefb0e4, not taken, thread 14, "
                          "timestamp 44731164045"));
}

TEST(SpeRecords, UnknownAndExtendedPacketsArePassedOver) {
  const std::string others =
      Packet("\x21\xb1", UINT64_MAX, 8) + Packet("\x20\x98", 0x0101, 2) + Packet("\x53", 0x7171, 2);
  EXPECT_THAT(Read(others + kBranch), ElementsAre(kBranchText));
  EXPECT_THAT(Read(Packet("\x20\xb4", 0x4000f0, 8) + kBranch),
              ElementsAre("branch at 400100 to 400200 after 4000f0, mispredicted"));
}

TEST(SpeRecords, ARecordReadsTheSameAfterAnyOther) {
  std::mt19937_64 random(1);
  std::string all;
  std::vector<std::string> alone;
  for (int i = 0; i < 3000; ++i) {
    const auto rarely = [&] { return random() % 16 == 0; };
    std::string record = Packet("\xb0", random(), 8);
    if (!rarely()) record += Packet("\x65", random() % 3, 4);
    if (rarely()) record += Packet("\x64", random() % 3, 4);
    record += Packet(rarely() ? "\x49" : "\x4a", random(), 1) + Padding(rarely());
    if (!rarely()) record += Packet("\x52", random(), 2);
    if (!rarely()) record += Packet(rarely() ? "\xb4" : "\xb1", random(), 8);
    record += rarely() ? kEnd : Packet("\x71", random(), 8);
    all += record;
    alone.push_back(Read(record).at(0));
  }
  EXPECT_EQ(Read(all), alone);
}

TEST(SpeRecords, ARecordThatIsCutAnywhereIsLeftOutAndCounted) {
  for (size_t size = 1; size < kBranch.size(); ++size)
    EXPECT_THAT(Read(kBranch + kBranch.substr(0, size), size), ElementsAre(kBranchText)) << size;
  EXPECT_THAT(Read(kBranch.substr(9) + kBranch, kBranch.size() - 9), ElementsAre(kBranchText));
}

TEST(FlowFit, FlowsThatMustBeEqualShareTheirSamples) {
  FlowFit fit;
  const FlowFit::Balance first = fit.AddBalance(1000), second = fit.AddBalance(1000);
  fit.flows = {{.to = first, .samples = 90},
               {.from = first, .to = second, .samples = 100},
               {.from = second, .samples = 110}};
  EXPECT_THAT(fit.Solve(), testing::Each(DoubleNear(100, 0.5)));
}

TEST(FlowFit, FlowGoesAWayWithNoSampleOnlyWhereItMust) {
  FlowFit fit;
  const FlowFit::Balance fork = fit.AddBalance(1000), join = fit.AddBalance(1000);
  fit.flows = {{.to = fork, .samples = 6},
               {.from = fork, .to = join},
               {.from = fork},
               {.from = join, .samples = 6}};
  EXPECT_THAT(fit.Solve(), ElementsAre(DoubleNear(4, 0.3), DoubleNear(4, 0.3), DoubleNear(0, 0.3),
                                       DoubleNear(4, 0.3)));
}

}  // namespace
}  // namespace etmprof
