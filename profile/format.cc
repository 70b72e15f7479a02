#include "profile/format.h"

#include "io/error.h"

namespace etmprof {

std::span<const Format> Formats() {
  using enum Format::Needs;
  using enum Format::Order;
  static constexpr auto kFormats = std::to_array<Format>({
      {"llvm", ".afdo", kLinesOrProbes, true, WriteLlvmBinary},
      {"llvm-text", ".prof", kLinesOrProbes, true, WriteLlvmText},
      {"autofdo", ".txt", kAddresses, true, WriteAutoFdo},
      {"profgen", ".ranges", kCode, false, WriteProfgen},
      {"bolt", ".preagg", kTracedCode, false, WriteBolt, CheckForBolt},
      {"gcov", ".gcov", kLines, true, WriteGcov},
      {"propeller", ".clusters", kSymbols, false, WritePropeller, CheckForPropeller},
      {"symbol-order", ".order", kSymbols, false, WriteSymbolOrder, CheckForSymbolOrder},
      {"startup-order", ".startup", kSymbols, false, WriteStartupOrder, CheckForSymbolOrder,
       kFirstRuns},
      {"folded", ".folded", kTracedCode, true, WriteFolded, nullptr, kStacks},
      {"pprof", ".pb.gz", kTracedCode, true, WritePprof, nullptr, kStacks, true},
      {"timeline", ".json", kTracedCode, true, WriteTimeline, nullptr, kCalls},
      {"lcov", ".info", kCode, true, WriteLcov, CheckForLcov},
  });
  return kFormats;
}

const Format& FormatNamed(std::string_view name) {
  const auto found = std::ranges::find(Formats(), name, &Format::name);
  if (found == Formats().end())
    throw Error("there is no format '{}'. `etmprof profile --help` lists them", name);
  return *found;
}

const Format& SimpleperfBoltFormat() {
  static constexpr Format kFormat{"bolt", ".txt", Format::Needs::kTracedCode, true,
                                  WriteSimpleperfBolt};
  return kFormat;
}

}  // namespace etmprof
