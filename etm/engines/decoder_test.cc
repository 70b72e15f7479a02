#include <gmock/gmock.h>
#include <opencsd/c_api/opencsd_c_api.h>

#include "io/error.h"
#include "tests/support/decoder_case.h"

namespace etmprof {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::vector<Engine> kFastOnly = {Engine::kFast};

TraceUnit WithReturnStack() {
  TraceUnit unit = kEtmV4Unit;
  unit.configr |= TraceUnit::kReturnStackBit;
  return unit;
}

TEST(Branches, ARangeEndsAtEveryAtomTakenOrNot) {
  Check({.code = "1000: nop; b.ne 1000; nop; b 2000   2000: svc",
         .trace = "start@1000 EENE irq@2004",
         .counts = "1000-1004:3 1004->1000:2 1008-100c:1 100c->2000:1 2000-2000:1"});
}

TEST(Branches, IndirectOnesHaveTheirRealTargets) {
  Check({.code = "1000: blr; b 1000   2000: ret   3000: nop; ret",
         .trace = "start@1000 E @2000 E @1004 EE @3000 E @1004 EE @2000",
         .counts = "1000-1000:3 1004-1004:2 2000-2000:1 3000-3004:1 "
                   "1000->2000:2 1000->3000:1 1004->1000:2 2000->1004:1 3004->1004:1"});
}

TEST(Branches, BetweenBinariesAreAnExitAndAnEntry) {
  Check({.code = "1000: blr; svc   8000: nop; ret",
         .trace = "start@1000 E @8000 E @1004 irq@1008",
         .counts = "1000-1000:1 1000->outside:1 outside->8000:1 "
                   "8000-8004:1 8004->outside:1 outside->1004:1 1004-1004:1"});
}

TEST(Branches, ToTheNextInstructionAreTakenWhateverTheAtom) {
  Check({.code = "1000: b 1004; ret",
         .trace = "start@1000 NE @1000 EE @1000",
         .counts = "1000-1000:2 1000->1004:2 1004-1004:2 1004->1000:2"});
}

TEST(Branches, BroadcastAddressesChangeNothing) {
  Check({.code = "1000: bl 2000; b.ne 1000; svc   2000: ret",
         .trace = "start@1000 E @2000 E @1004 N irq@100c",
         .counts = "1000-1000:1 1000->2000:1 2000-2000:1 2000->1004:1 1004-1004:1 1008-1008:1"});
}

TEST(Branches, LongPathsWorkAtEveryLength) {
  // Around the sizes where a path leaves a word, the table, and a word of atoms.
  for (const int turns : {20, 63, 64, 65, 120, 144, 168, 192, 1500, 1536, 1560, 50000}) {
    const std::string path = std::string(turns, 'E') + "NE @1000 ";
    Check({.code = "1000: b.ne 1000; ret",
           .trace = fmt::format("start@1000 {0}{0}", path),
           .counts = fmt::format("1000-1000:{} 1000->1000:{} 1004-1004:2 1004->1000:2",
                                 2 * turns + 2, 2 * turns)});
  }
}

TEST(Instructions, IsbMakesAnAtomButIsNoBranch) {
  Check({.code = "1000: isb; nop; ret",
         .trace = "start@1000 EE @1000",
         .counts = "1000-1000:1 1004-1008:1 1008->1000:1"});
}

TEST(Instructions, WfiMakesAnAtomOnlyWhereTheUnitSaysSo) {
  Check({.code = "1000: wfi; ret",
         .trace = "start@1000 E @1000",
         .counts = "1000-1004:1 1004->1000:1"});
  Check({.code = "1000: wfi; ret",
         .trace = "start@1000 EE @1000",
         .counts = "1000-1000:1 1004-1004:1 1004->1000:1",
         .unit = kEteUnit});
}

TEST(Instructions, AuthenticatedBranchesAreKnown) {
  // blraa, retaa, braaz
  Check({.code = "1000: 0xd73f0822; 0xd61f083f   2000: 0xd65f0bff",
         .trace = "start@1000 E @2000 E @1004 E @1000",
         .counts = "1000-1000:1 1000->2000:1 2000-2000:1 2000->1004:1 1004-1004:1 1004->1000:1"});
}

TEST(Instructions, BranchesNewerThanOpenCsdAreKnown) {
  // cbgt w0, w1, 1008; nop; retaasppc 1000   and   retabsppcr x1   and   texit
  DecoderCase test{
      .code =
          "1000: 0x74010040; nop; 0x5500005f; ret   2000: 0xd65f0fe1; ret   3000: 0xd6ff03e0; ret",
      .trace = "start@1000 EE @2000 E @3000 E @1000",
      .counts =
          "1000-1000:1 1000->1008:1 1008-1008:1 1008->2000:1 "
          "2000-2000:1 2000->3000:1 3000-3000:1",
      .unit = kEteUnit};
  Check(test, kFastOnly);
  if (ocsd_get_version() < 0x010501) test.counts = "lost:outdated_opencsd:3";
  Check(test, DecoderRun{Engine::kOpenCsd});
}

TEST(Exceptions, InstructionsBeforeOneCount) {
  Check({.code = "1000: nop; nop; nop; ret",
         .trace = "start@1000 irq@1008 on ctx@1008 E @1000",
         .counts = "1000-1004:1 1008-100c:1 100c->1000:1"});
}

TEST(Exceptions, OneMayComeBeforeAnyInstruction) {
  Check({.code = "1000: b 2000   2000: nop; ret",
         .trace = "start@1000 E irq@2000 on ctx@2000 irq@2000",
         .counts = "1000-1000:1 1000->2000:1"});
}

TEST(Exceptions, TheirAddressMayBeTheTargetOfAnIndirectBranch) {
  Check({.code = "1000: blr   8000: ret",
         .trace = "start@1000 E irq=8000",
         .counts = "1000-1000:1 1000->outside:1 outside->8000:1"});
}

TEST(Exceptions, TakingOneAndReturningAreNoBranches) {
  Check({.code = "1000: svc; ret   8000: nop; eret",
         .trace = "start@1000 irq@1004 el1@8000 E eret ctx@1004 E @1000",
         .counts = "1000-1000:1 8000-8004:1 1004-1004:1 1004->1000:1"});
}

TEST(Gaps, NothingIsInventedAcrossAnOverflow) {
  Check({.code = "1000: nop; ret   2000: nop; ret",
         .trace = "start@1000 E overflow start@2000 E @1000",
         .counts = "1000-1004:1 1004->unknown:1 2000-2004:1 2004->1000:1 lost:overflow:1"});
}

TEST(Gaps, NothingIsInventedAcrossTraceOn) {
  Check({.code = "1000: b.ne 2000; ret   2000: blr   3000: ret",
         .trace = "start@1000 E on ctx@3000 E @2000 E @8000 on ctx@1000 N",
         .counts = "1000-1000:2 1000->2000:1 3000-3000:1 3000->2000:1 "
                   "2000-2000:1 2000->outside:1 outside->8000:1"});
}

TEST(Gaps, TraceBeforeTheFirstSyncAndAddressIsCounted) {
  Check({.code = "1000: ret",
         .trace = "E @1000 sync E ctx@1000 E @1000",
         .counts = "1000-1000:1 1000->1000:1 lost:unsynced:4 lost:no_address:1"});
}

TEST(Gaps, ABadPacketCostsTheTraceUpToTheNextSync) {
  Check({.code = "1000: ret",
         .trace = "start@1000 E @1000 0x9f E @1000 start@1000 E @1000",
         .counts = "1000-1000:2 1000->1000:2 lost:bad_packet:1 lost:unsynced:2"});
}

TEST(Gaps, CodeWithNoFileLeavesItsNeighboursExact) {
  Check({.code = "1000: blr; blr; svc",
         .trace = "start@1000 E @10000 NNE @1004 E @20000 E @1008 irq@100c",
         .counts = "1000-1000:1 1000->outside:1 outside->1004:1 1004-1004:1 1004->outside:1 "
                   "outside->1008:1 1008-1008:1 lost:no_file:1 lost:unmapped:1"});
}

TEST(Sync, AnAtomMayComeBetweenItAndItsAddress) {
  Check({.code = "1000: b.ne 1000; ret",
         .trace = "start@1000 E sync E ctx@1000 N sync ctx@1004 E @1000",
         .counts = "1000-1000:3 1000->1000:2 1004-1004:1 1004->1000:1"});
}

TEST(Sync, ItForgetsEarlierAddressesButNotWhereExecutionIs) {
  Check({.code = "1000: nop; ret",
         .trace = "start@1000 E @1000 sync E ctx@1000 E @1000",
         .counts = "1000-1004:3 1004->1000:3"});
}

TEST(Packets, ThoseThatSayNothingOfFlowAreSkipped) {
  // Cycle counts in three formats, an event, a timestamp with a cycle count, an unchanged context.
  TraceUnit unit = kEtmV4Unit;
  unit.configr |= 1 << 4;
  Check({.code = "1000: b.ne 1000; ret",
         .trace = "start@1000 E 0x12 E 0x0c 0xff E 0x0e 0xff 0x01 0x0f 0x71 N 0x03 0xff 0x7f 0x05 "
                  "0x80 E @1000",
         .counts = "1000-1000:4 1000->1000:3 1004-1004:1 1004->1000:1",
         .unit = unit});
}

TEST(Packets, InstrumentationIsSkipped) {
  Check({.code = "1000: ret",
         .trace = "start@1000 0x09 0x01 0xff 0xff 0x04 0x06 0xf7 0x9d 0x00 0x00 E @1000",
         .counts = "1000-1000:1 1000->1000:1",
         .unit = kEteUnit},
        kFastOnly);
}

TEST(WrongCode, AnUnconditionalBranchIsNeverNotTaken) {
  Check({.code = "1000: b.ne 1004; b 2000; ret",
         .trace = "start@1000 NNE @1008 E @1000",
         .counts = "1008-1008:1 1008->1000:1 lost:misfit:1"});
}

TEST(WrongCode, AnAddressAfterADirectBranchMustBeItsTarget) {
  Check({.code = "1000: b 2000   2000: ret   3000: ret",
         .trace = "start@1000 E @3000 E @1000",
         .counts = "3000-3000:1 3000->1000:1 lost:misfit:1"});
}

TEST(WrongCode, ALongPathIsTakenBackWhole) {
  const std::string turns(5000, 'E');
  Check({.code = "1000: b.ne 1000; ret",
         .trace = fmt::format("start@1000 {0}NN @1000 {0}NE @1000", turns),
         .counts = "1000-1000:5001 1000->1000:5000 1004-1004:1 1004->1000:1 lost:misfit:1"});
}

TEST(WrongCode, OnlyTheLastAtomMayBeAnIndirectBranch) {
  Check({.code = "1000: ret", .trace = "start@1000 EE @1000", .counts = "lost:misfit:1"},
        kFastOnly);
}

TEST(WrongCode, NoBranchIsPassedOnTheWayToAnException) {
  Check({.code = "1000: b.ne 1000; nop; nop",
         .trace = "start@1000 irq@1008",
         .counts = "lost:misfit:1"});
}

TEST(WrongCode, ADirectBranchOutOfTheCodeEndsThePath) {
  Check({.code = "1000: b 3000   2000: ret",
         .trace = "start@1000 EE @2000",
         .counts = "1000-1000:1 1000->outside:1 lost:left_code:1"});
}

TEST(ReturnStack, ImpliesTargetsAcrossBinaries) {
  const DecoderCase test{
      .code = "1000: bl 2000; svc   2000: blr; ret   8000: ret",
      .trace = "start@1000 EE @8000 EE irq@1008",
      .counts =
          "1000-1000:1 1000->2000:1 2000-2000:1 2000->outside:1 outside->8000:1 "
          "8000-8000:1 8000->outside:1 outside->2004:1 2004-2004:1 2004->1004:1 1004-1004:1",
      .unit = WithReturnStack()};
  Check(test, DecoderRun{Engine::kFast});
  Check(test, DecoderRun{Engine::kOpenCsd});
}

TEST(ReturnStack, IsNotPoppedByAReturnWithAnAddress) {
  Check(
      {.code = "1000: bl 2000; svc   2000: ret   3000: ret",
       .trace = "start@1000 EE @3000 E irq@1008",
       .counts =
           "1000-1000:1 1000->2000:1 2000-2000:1 2000->3000:1 3000-3000:1 3000->1004:1 1004-1004:1",
       .unit = WithReturnStack()},
      DecoderRun{});
}

TEST(ReturnStack, SurvivesAnExceptionAtABranchTarget) {
  for (const Engine engine : {Engine::kFast, Engine::kOpenCsd}) {
    Check({.code = "1000: br",
           .trace = "start@1000 E irq=1000",
           .counts = "1000-1000:1 1000->1000:1",
           .unit = WithReturnStack()},
          DecoderRun{engine});
  }
}

TEST(ReturnStack, WorksWithSourceAddresses) {
  TraceUnit unit = kEteUnit;
  unit.configr |= TraceUnit::kReturnStackBit;
  Check({.code = "1000: b.ne 1000; bl 2000; svc   2000: ret",
         .trace = "start@1000 0xb4 0x01 E irq@100c",
         .counts = "1000-1000:1 1004-1004:1 1004->2000:1 2000-2000:1 2000->1008:1 1008-1008:1",
         .unit = unit},
        DecoderRun{Engine::kAuto});
}

TEST(ReturnStack, CountsOnceWhatOpenCsdReadsAgain) {
  TraceUnit unit = kEteUnit;
  unit.configr |= TraceUnit::kReturnStackBit;
  Check({.code = "1000: bl 2000; bl 2000; b.ne 1000; b 1014; svc; nop   2000: ret",
         .trace = "start@1000 EEEEN 0xb4 0x03 irq@1018",
         .counts = "1000-1000:1 1000->2000:1 1004-1004:1 1004->2000:1 2000-2000:2 2000->1004:1 "
                   "2000->1008:1 1008-1008:1 100c-100c:1 100c->1014:1 1014-1014:1",
         .unit = unit},
        DecoderRun{Engine::kAuto});
}

TEST(ReturnStack, CannotWaitForTheCode) {
  for (const Engine engine : {Engine::kFast, Engine::kOpenCsd}) {
    Check({.code = "1000: bl 2000; ret   2000: ret",
           .trace = "start@1000 EEE @1000",
           .counts = "lost:needs_binary:1",
           .unit = WithReturnStack()},
          {engine, true});
  }
}

TEST(Engines, OpenCsdTakesOverWhereTheFastOneDeclines) {
  // A source address, 0xb4 and its low bits, stands for the atoms N and E up to the branch at 1004.
  const DecoderCase test{
      .code = "1000: b.ne 1000; b.ne 1000; ret",
      .trace = "start@1000 NNE @1000 sync ctx@1000 NNE @1000 E 0xb4 0x01 NNE ctx@1000",
      .counts = "1000-1000:5 1000->1000:1 1004-1004:4 1004->1000:1 1008-1008:3 1008->1000:3",
      .unit = kEteUnit};
  Check(test, DecoderRun{Engine::kAuto});
  EXPECT_THAT([&] { Check(test, DecoderRun{Engine::kFast}); },
              ThrowsMessage<Error>(HasSubstr("source addresses")));
}

TEST(Engines, Aarch32PathsCanWaitForTheCodeToo) {
  // Arm: blx 2000; bx lr.   Thumb: movs, bne 2000; add.w; pop {pc}, nop.
  Check({.code = "1000: 0xfa0003fe; 0xe12fff1e   2000: 0xd1fd2000; 0x0001f100; 0xbf00bd00",
         .trace = "sync on a32@1000 EENE @1004 E @2001 NE @1000",
         .counts = "1000-1000:1 1000->2000:1 2000-2002:3 2002->2000:1 2004-2008:2 2008->1004:1 "
                   "1004-1004:1 1004->2000:1 2008->1000:1"},
        std::vector{Engine::kAuto});
}

}  // namespace
}  // namespace etmprof
