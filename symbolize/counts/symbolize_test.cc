#include "symbolize/counts/symbolize.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "binary/instruction.h"
#include "tests/support/scratch.h"

namespace etmprof {
namespace {

using testing::ElementsAre;
using testing::Key;
using testing::Pair;

// As if Start() of tiny.c had run five times.
TEST(Symbolizing, CountsGoToLinesInlinedCopiesAndCallTargets) {
  BinaryFinder finder({{kTinyA}});
  const Binary& binary = finder.Find({"/app", kIdA}, BinaryFinder::Need::kDebugInfo);
  const Symbols symbols(*binary.code);
  const Code code = binary.code->CodeByOffset();
  Section section;
  for (const FunctionSymbol& function : symbols.functions()) {
    const uint64_t first = binary.code->OffsetOf(function.address)->value;
    section.ranges.Add({first, first + function.size - 4}, 5);
    for (uint64_t at = first; at < first + function.size; at += 4) {
      const Instruction call = DecodeA64(LoadUnaligned<uint32_t>(code.From(at).data()), at);
      if (call.is_call) section.branches.Add({at, call.target}, 5);
    }
  }

  const Symbolized symbolized =
      Symbolize(Execution(section, binary), DebugFiles::Of(binary, finder), {});
  const auto& functions = symbolized.profile.functions;
  ASSERT_THAT(functions, ElementsAre(Key("Leaf"), Key("Start")));
  EXPECT_EQ(functions.at("Leaf").head, 5U);
  EXPECT_EQ(functions.at("Leaf").lines.at({1, 0}).count, 5U);
  const FunctionProfile& inlined = functions.at("Start").inlined.at({{2, 0}, "Inlined"});
  EXPECT_THAT(inlined.lines.at({1, 0}).call_targets, ElementsAre(Pair("Leaf", 5)));
  EXPECT_EQ(symbolized.uncovered, 0);
}

}  // namespace

}  // namespace etmprof
