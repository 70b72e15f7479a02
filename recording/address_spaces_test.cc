#include "recording/address_spaces.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

namespace etmprof {
namespace {

// Owners are told apart by their bias.
Region CodeOf(uint64_t owner, uint64_t first, uint64_t last) {
  return {{first}, {last}, {.bias = owner}};
}

std::string OwnerAt(const Layout& layout, uint64_t address) {
  const Owner owner = layout.At({address}).owner;
  return owner.loss ? std::string(kLosses[static_cast<size_t>(*owner.loss)].name)
                    : std::to_string(owner.bias);
}

TimeWindow Between(uint64_t since, uint64_t until) { return {{since}, {until}}; }

TEST(AddressSpaces, AForkKeepsTheCodeAndAnExecLosesIt) {
  AddressSpaces spaces;
  spaces.MapCode(1, CodeOf(7, 0x1000, 0x1fff), {10});
  spaces.Fork({2, 2}, 1, {20});
  spaces.MapCode(1, CodeOf(8, 0x1000, 0x1fff), {30});
  spaces.Exec({2, 2}, {40}, true);
  EXPECT_EQ(OwnerAt(spaces.LayoutOf({2}, Between(31, 39)), 0x1000), "7");
  EXPECT_EQ(OwnerAt(spaces.LayoutOf({1}, Between(31, 39)), 0x1000), "8");
  EXPECT_EQ(OwnerAt(spaces.LayoutOf({2}, Between(41, 49)), 0x1000), "unmapped");
  EXPECT_EQ(OwnerAt(spaces.LayoutOf({1}, Between(21, 39)), 0x1000), "ambiguous");
}

// The model is a table of every address at every time.
TEST(AddressSpaces, RandomMappingsAgreeWithAModel) {
  constexpr uint64_t kAddresses = 64, kSteps = 200;
  std::mt19937 random(1);
  AddressSpaces spaces;
  std::vector<std::array<uint64_t, kAddresses>> owners(kSteps + 1);
  spaces.MapCode(1, CodeOf(1, 0, kAddresses - 1), {});
  owners[0].fill(1);
  for (uint64_t step = 1; step <= kSteps; ++step) {
    const uint64_t first = random() % kAddresses,
                   last = first + random() % std::min<uint64_t>(12, kAddresses - first);
    const uint64_t owner = random() % 4;
    owners[step] = owners[step - 1];
    std::fill(&owners[step][first], &owners[step][last] + 1, owner);
    if (owner) spaces.MapCode(1, CodeOf(owner, first, last), {10 * step});
    if (!owner) spaces.MapData(1, {first}, {last}, {10 * step});
  }
  for (int trial = 0; trial < 300; ++trial) {
    const uint64_t since = random() % kSteps, until = std::min(kSteps, since + random() % 8);
    const Layout layout = spaces.LayoutOf({1}, Between(10 * since + 1, 10 * until + 2));
    for (uint64_t i = 0; i < kAddresses; ++i) {
      const uint64_t address = i * 37 % kAddresses;
      std::set<uint64_t> seen;
      for (uint64_t step = since; step <= until; ++step) seen.insert(owners[step][address]);
      seen.erase(0);
      ASSERT_EQ(OwnerAt(layout, address), seen.empty()      ? "unmapped"
                                          : seen.size() > 1 ? "ambiguous"
                                                            : std::to_string(*seen.begin()));
    }
  }
}

TEST(AddressSpaces, WhatIsForgottenIsAmbiguousAndNeverAnotherProcess) {
  constexpr uint64_t kRounds = 40'000;
  AddressSpaces spaces;
  spaces.MapCode(1, CodeOf(7, 0x1000, 0x1fff), {});
  for (uint64_t round = 1; round <= kRounds; ++round) {
    const uint32_t pid = 2 + round % 20'000;
    spaces.Fork({pid, pid}, 1, {10 * round});
    spaces.MapCode(pid, CodeOf(round, 0x2000, 0x2fff), {10 * round});
    spaces.MapCode(1, CodeOf(round, 0x3000, 0x3fff), {10 * round});
    spaces.Exit({pid, pid}, {10 * round + 5});
    if (spaces.RemembersMuch()) spaces.Forget({10 * round});
  }
  EXPECT_EQ(OwnerAt(spaces.LayoutOf({3}, Between(11, 14)), 0x2000), "ambiguous");
  EXPECT_EQ(OwnerAt(spaces.LayoutOf({1}, Between(11, 14)), 0x3000), "ambiguous");
  EXPECT_EQ(OwnerAt(spaces.LayoutOf({1}, Between(11, 14)), 0x1000), "7");
  EXPECT_EQ(OwnerAt(spaces.LayoutOf({2}, Between(10 * kRounds + 1, 10 * kRounds + 4)), 0x2000),
            "40000");
}

}  // namespace

}  // namespace etmprof
