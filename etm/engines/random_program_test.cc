// Random programs, trace options and gaps: however it is decoded, a recording gives the truth.
#include <gtest/gtest.h>

#include <random>
#include <sstream>

#include "etm/engines/decode.h"
#include "recording/perf/perf_reader.h"
#include "resolve/resolve.h"
#include "tests/tracegen/machine.h"

namespace etmprof {
namespace {

using tracegen::Block;
using tracegen::GuestBinary;
using tracegen::Kind;
using Random = std::mt19937_64;

GuestBinary RandomBinary(const std::string& path, Random& random) {
  const uint64_t size = 20 + random() % 3000;
  const uint64_t indirect_share = 1 + random() % 12;
  GuestBinary binary{.recorded_path = path, .build_id = path};
  for (uint64_t i = 0; i + 1 < size; ++i) {
    const uint64_t distance = (random() % 2 ? random() % size : i - std::min(i, random() % 8)) - i;
    const uint64_t pick = random() % 100;
    const std::array<uint32_t, 6> others = {0xd61f0000, 0xd63f0000, 0xd65f03c0,
                                            0xd65f03c0, 0xd5033fdf, 0xd4000001};
    AppendValues<uint32_t>(binary.code, pick < 10   ? 0x54000001 | (distance & 0x7ffff) << 5
                                        : pick < 15 ? 0x34000000 | (distance & 0x7ffff) << 5
                                        : pick < 20 ? 0x36000000 | (distance & 0x3fff) << 5
                                        : pick < 22 ? 0x14000000 | (random() % size - i) % (1 << 26)
                                        : pick < 27 ? 0x94000000 | (random() % size - i) % (1 << 26)
                                        : pick < 27 + indirect_share
                                            ? others[random() % others.size()]
                                            : 0xd503201f);
  }
  AppendValues<uint32_t>(binary.code, 0xd4000001, 0xd65f03c0);  // svc, where a run ends, and ret.

  // Two segments that meet in memory, and mostly not in the file. The first ends with a return.
  const uint64_t cut = 4 * (1 + random() % (size - 2));
  binary.code.replace(cut - 4, 4, binary.code, binary.code.size() - 4);
  binary.segments = {
      {0x20000 - cut, 0x20000 - cut, cut},
      {0x20000, random() % 2 ? 0x20000U << random() % 2 : 0, binary.code.size() - cut}};
  return binary;
}

// Wanders through the binaries. Returns mostly go where they should.
class RandomRun {
 public:
  RandomRun(const std::vector<GuestBinary>& binaries, uint64_t seed)
      : binaries_(&binaries), random_(seed), next_(Anywhere()) {}

  Block operator()() {
    const Block block = next_;
    if (!block.binary) return block;
    const auto at = [&](uint64_t address) { return block.binary->BlockAt(address); };
    if (tracegen::IsCall(block.kind)) returns_.push_back(at(block.end));
    if (--blocks_left_ <= 0 && block.kind == Kind::kSvc) {
      next_ = {};
    } else if (block.kind == Kind::kReturn && !returns_.empty() && random_() % 8) {
      next_ = returns_.back();
      returns_.pop_back();
    } else if (tracegen::IsIndirect(block.kind)) {
      next_ = Anywhere();
    } else {
      const bool taken = block.kind == Kind::kCond ? random_() % 2 : tracegen::IsBranch(block.kind);
      next_ = at(taken ? block.target : block.end);
    }
    if (blocks_left_ < -kPatience) throw Endless();
    return block;
  }

  // The program has a loop that it cannot leave.
  struct Endless : std::exception {};

 private:
  static constexpr int kPatience = 3000;

  Block Anywhere() {
    const GuestBinary& binary = (*binaries_)[random_() % binaries_->size()];
    const uint64_t last_svc = binary.code.size() / 4 - 2;
    return binary.BlockAt(
        binary.AddressAt(4 * (blocks_left_ <= 0 ? last_svc : random_() % last_svc)));
  }

  const std::vector<GuestBinary>* binaries_;
  Random random_;
  int blocks_left_ = 3000;
  std::vector<Block> returns_;
  Block next_;
};

tracegen::MachineOptions RandomOptions(Random& random) {
  const auto sometimes = [&](uint64_t value) { return random() % 3 == 0 ? value : 0; };
  return {.trace = {.ete = random() % 2 == 0,
                    .thread_in_vmid = random() % 2 == 0,
                    .branch_broadcast = random() % 5 == 0,
                    .cycle_counts = random() % 5 == 0,
                    .return_stack = sometimes(1 + random() % 15),
                    .timestamp_every = sometimes(1 + random() % (random() % 2 ? 4 : 200)),
                    .sync_every = 128U << random() % 5},
          .dialect = static_cast<tracegen::PerfWriter::Dialect>(random() % 2),
          .raw = random() % 2 == 0,
          .wrapped = random() % 4 == 0,
          .threads = random() % 2 == 0,
          .cpus = static_cast<uint32_t>(1 + random() % 5),
          .page_size = 4096U << 2 * (random() % 3),
          .chunk_bytes = 1024U << random() % 8,
          .interrupt_every = 20 + random() % 1000,
          .overflow_every = sometimes(500),
          .strobe_every = sometimes(300),
          .only_traced = random() % 6 == 0 ? "/app" : "",
          .seed = random()};
}

// Each instruction's count, and each branch's, by binary.
struct Counted {
  std::map<std::pair<std::string, uint64_t>, uint64_t> instructions;
  std::map<std::pair<std::string, Branch>, uint64_t> branches;
};

Counted Expected(const tracegen::Truth& truth) {
  const auto offset = [](const GuestBinary* binary, uint64_t address) {
    return binary->OffsetOf(address);
  };
  Counted counted;
  for (const GuestBinary* binary : truth.binaries()) {
    for (const auto& [address, count] : truth.CountsIn(*binary)) {
      counted.instructions[{binary->recorded_path, offset(binary, address)}] = count;
    }
  }
  for (const auto& [from, to, count] : truth.Edges()) {
    const uint64_t source = offset(from.binary, from.address),
                   target = offset(to.binary, to.address);
    const bool stays = from.binary == to.binary;
    counted.branches[{from.binary->recorded_path, {source, stays ? target : Branch::kOutside}}] +=
        count;
    if (!stays) counted.branches[{to.binary->recorded_path, {Branch::kOutside, target}}] += count;
  }
  return counted;
}

Counted Found(const BranchList& list) {
  Counted counted;
  for (const Section& section : list.sections()) {
    for (const auto& [range, count] : section.ranges) {
      for (uint64_t at = range.first; at <= range.last; at += 4)
        counted.instructions[{section.label.path, at}] += count;
    }
    for (const auto& [branch, count] : section.branches)
      counted.branches[{section.label.path, branch}] = count;
  }
  return counted;
}

struct Trial {
  std::vector<GuestBinary> binaries;
  tracegen::MachineOptions machine;
  SharedBytes recording;
  Counted expected;

  explicit Trial(Random& random) {
    while (!Generate(random)) {
    }
  }

  bool Generate(Random& random) {
    binaries = {RandomBinary("/app", random), RandomBinary("/one.so", random),
                RandomBinary("/two.so", random)};
    machine = RandomOptions(random);
    std::vector<tracegen::GuestProcess> processes(1 + random() % 4);
    for (auto& process : processes) process = {"app", RandomRun(binaries, random())};
    std::ostringstream out;
    try {
      expected = Expected(tracegen::RunMachine(machine, processes, out));
    } catch (const RandomRun::Endless&) {
      return false;
    }
    recording = SharedBytes::Own(out.str());
    return !expected.instructions.empty();
  }

  Code CodeOf(const SectionLabel& label) const {
    const GuestBinary& binary =
        *std::ranges::find(binaries, label.path, &GuestBinary::recorded_path);
    Code code;
    for (const auto& [address, offset, size] : binary.segments)
      code.Add(offset, SharedBytes::Own(binary.code.substr(binary.PositionOf(address), size)),
               address);
    return code;
  }

  BranchList Decoded(DecodeOptions options, bool code_comes_late) const {
    if (!code_comes_late) options.find_code = std::bind_front(&Trial::CodeOf, this);
    BranchList list =
        Decode([&](Recording& into) { ReadPerf(InputFile(recording), {}, into); }, options);
    for (Section& section : list.TakeSections()) {
      ResolvePaths(section, CodeOf(section.label));
      list.Add(std::move(section));
    }
    return list;
  }
};

TEST(RandomPrograms, BothEnginesEqualTheTruth) {
  for (uint64_t seed = 1; seed <= 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Random random(seed);
    const Trial trial(random);
    for (const Engine engine : {Engine::kFast, Engine::kOpenCsd}) {
      SCOPED_TRACE(engine == Engine::kFast ? "fast" : "OpenCSD");
      const BranchList list = trial.Decoded({.engine = engine}, false);
      const Counted found = Found(list);
      EXPECT_TRUE(found.instructions == trial.expected.instructions);
      EXPECT_TRUE(found.branches == trial.expected.branches);
      EXPECT_EQ(list.TotalLosses()[Loss::kMismatch], 0U);

      const DecodeOptions split{.engine = engine, .threads = 3, .piece_size = 64U << random() % 6};
      EXPECT_TRUE(trial.Decoded(split, false) == list) << "in small pieces on three threads";
      if (!trial.machine.trace.return_stack) {
        EXPECT_TRUE(trial.Decoded(split, true) == list) << "with the code late";
      }
    }
  }
}

TEST(RandomPrograms, StoredPathsHaveALimitThatNamesTheWayOut) {
  Random random(1);
  Trial trial(random);
  while (trial.machine.trace.return_stack) trial = Trial(random);
  try {
    trial.Decoded({.max_path_bytes = 100}, true);
    FAIL() << "the limit was not applied";
  } catch (const Error& error) {
    EXPECT_TRUE(std::strstr(error.what(), "--symdir") && std::strstr(error.what(), "--binary"));
  }
}

}  // namespace
}  // namespace etmprof
