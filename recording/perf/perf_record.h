#pragma once

#include <linux/perf_event.h>

#include <array>
#include <optional>

#include "io/byte_reader.h"
#include "recording/address_spaces.h"

namespace etmprof {

// The record types that recorders add to the kernel's.
enum RecorderRecordType : uint32_t {
  kRecordHardwareId = 21,  // The kernel's own, but newer than some of its headers.
  kRecordAttribute = 64,
  kRecordTracingData = 66,
  kRecordBuildId = 67,
  kRecordFinishedRound = 68,
  kRecordAuxtraceInfo = 70,
  kRecordAuxtrace = 71,
  kRecordTimeConversion = 79,
  kRecordFeature = 80,
  kRecordCompressed = 81,
  kRecordCompressed2 = 83,
  kRecordFirstOfSimpleperf = 32769,
  kRecordKernelSymbols = 32769,
  kRecordSplit = 32772,
  kRecordSplitEnd = 32773,
};

struct PerfRecord {
  uint32_t type = 0;
  uint16_t misc = 0;
  SharedBytes body;
  SharedBytes trace;  // What follows an AUXTRACE record.

  ByteReader Reader() const { return {body.view, "a record"}; }
};

// The fields that each kind of record starts with.

// MMAP and MMAP2.
struct MappingFields {
  ThreadId thread;
  uint64_t address, size, offset;
};
// MMAP2 has this between those fields and the path.
struct MappingDetails {
  std::array<uint8_t, 24> identity;  // A device and an inode, or a build id.
  uint32_t protection, flags;
};

// FORK and EXIT.
struct TaskFields {
  uint32_t pid, parent_pid, tid;
};

// AUX: the kernel's word that part of a buffer holds one unbroken stretch of trace.
struct AuxStretch {
  uint64_t offset, size, flags;
};

// AUXTRACE.
struct AuxtraceFields {
  uint64_t size, offset, reference;
  uint32_t index, tid, cpu_or_none, reserved;

  // None for a per-thread buffer.
  std::optional<uint32_t> cpu() const {
    return cpu_or_none == UINT32_MAX ? std::nullopt : std::optional(cpu_or_none);
  }
};

}  // namespace etmprof
