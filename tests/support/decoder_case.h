// A decoder test as instructions, packets and expected counts:
//
//   Check({.code = "1000: nop; b.ne 1000; ret",
//          .trace = "start@1000 ENE @8000",
//          .counts = "1000-1004:2 1004->1000:1 1008-1008:1 1008->outside:1 outside->8000:1"});
//
// Numbers are hexadecimal, but for counts. Below 8000 is one binary, from 8000 another, and from
// 10000 code with no file; from 20000 nothing is mapped.
//
// Code: ADDRESS:, then instructions split by ';'. They are nop, svc, isb, wfi, b, bl and b.ne with
// an address, br, blr, ret, eret, or an opcode such as 0xd65f0bff.
//
// Trace, split by spaces:
//   EEN       atoms                    @1000      an address
//   sync      A-sync and Trace Info    ctx@1000   an address with the context of EL0
//   on        Trace On                 el1@1000   the same for EL1, and a32@1000 for AArch32
//   overflow                           start@1000 sync, on and ctx@1000
//   eret      Exception Return         irq@1004   an exception, before the instruction at 1004
//   0x70      any byte                 irq=1004   the same, where 1004 is also a branch's target
//
// Counts, in any order: FIRST-LAST:COUNT, FROM->TO:COUNT and lost:CAUSE:COUNT.
#pragma once

#include <string>

#include "etm/engines/decode.h"

namespace etmprof {

inline constexpr TraceUnit kEtmV4Unit = {
    .configr = 1 << 6, .idr0 = 0x28000ea1, .idr1 = 0x4100f422, .idr2 = 0x20001088};
inline constexpr TraceUnit kEteUnit = {.protocol = Protocol::kEte,
                                       .configr = 1 << 6,
                                       .idr0 = 0x288006a1,
                                       .idr1 = 0x4100fff0,
                                       .idr2 = 0xc0001088,
                                       .devarch = 0x47735a13};

struct DecoderCase {
  std::string code;
  std::string trace;
  std::string counts;
  TraceUnit unit = kEtmV4Unit;
};

struct DecoderRun {
  Engine engine = Engine::kFast;
  bool code_comes_late = false;
  // The fast engine's inner loop stops short of a piece's end, so only padding lets it run.
  bool is_padded = true;
};

// Expects the counts from one run.
void Check(const DecoderCase& test, const DecoderRun& run);
// Expects them from each of the engines, with the code given early and late.
void Check(const DecoderCase& test,
           const std::vector<Engine>& engines = {Engine::kFast, Engine::kOpenCsd});

}  // namespace etmprof
