#pragma once

#include <cstddef>
#include <optional>

#include "io/address.h"

namespace etmprof {

struct Context {
  uint8_t exception_level = 0;
  bool is_aarch64 = true;
  // An id that is absent has not changed.
  std::optional<uint32_t> context_id;
  std::optional<uint32_t> vmid;
};

// An ETMv4 or ETE packet, reduced to what counting needs.
struct Packet {
  enum class Type {
    kUnsynced,  // Not a packet: bytes that were skipped on the way to an A-sync.
    kAsync,
    kTraceInfo,
    kTraceOn,
    kAtoms,
    kAddress,  // May carry a context.
    kContext,
    kException,  // The next address is where execution was stopped.
    kExceptionReturn,
    kTimestamp,
    kTimestampMarker,  // The place that ETE's next timestamp dates.
    kCycleCount,
    kOverflow,
    kDiscard,        // Execution is unknown until the next sync point.
    kReset,          // Execution is unknown until the next address.
    kSourceAddress,  // ETE's shorthand for a run of branches.
    kTransaction,
    kPadding,
    kOther,  // Events and instrumentation.
    kBad,
  };

  Type type = Type::kOther;
  size_t offset = 0;
  size_t size = 0;

  uint32_t atom_bits = 0;  // Bit 0 is the oldest; 1 is taken.
  uint32_t atom_count = 0;
  RuntimeAddress address;
  bool is_thumb = false;
  std::optional<Context> context;
  bool stopped_at_target = false;  // The exception's address is also the last branch's target.
  uint64_t timestamp = 0;
  // Since the last count, if they are known. In Trace Info, the least that a count can be.
  std::optional<uint32_t> cycles;

  bool IsTiming() const { return type >= Type::kTimestamp && type <= Type::kCycleCount; }
};

}  // namespace etmprof
