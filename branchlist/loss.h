// Every way to lose trace. The summary, --stats, the file format and docs/losses.md all come from
// this one table.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "branchlist/count.h"

namespace etmprof {

// In the order of kLosses.
enum class Loss {
  kUnsynced,
  kNoAddress,
  kOverflow,
  kTruncatedBuffer,
  kWrappedBuffer,
  kBufferSwitch,
  kCollision,
  kNotStarted,
  kMissingData,
  kUnannouncedData,
  kLostRecords,
  kCutRecording,
  kUnknownSource,
  kBadPacket,
  kBadSample,
  kUnmapped,
  kHiddenKernel,
  kNoFile,
  kAmbiguous,
  kAmbiguousSample,
  kMissingBinary,
  kNeedsBinary,
  kUnknownReturn,
  kLeftCode,
  kMismatch,
  kUndecidedPatch,
  kBrokenRun,
  kUntracedBranches,
  kOutdatedOpenCsd,
  kTrimmed,
  kTrimmedPaths,
};

enum class Severity {
  kNote,     // Part of any normal recording.
  kWarning,  // The profile lacks something that the user can get back.
};

struct LossInfo {
  std::string_view name;  // Stored in branch lists and printed in --stats: never rename one.
  std::string_view unit;
  Severity severity;
  std::string_view advice;

  const char* SeverityName() const { return severity == Severity::kWarning ? "warning" : "note"; }
};

inline constexpr auto kLosses = std::to_array<LossInfo>({
    {"unsynced", "bytes", Severity::kNote,
     "Trace before a sync point cannot be read. This is normal after a wrap or an overflow."},
    {"no_address", "paths", Severity::kNote,
     "Atoms came before the trace had said where execution was. This is normal after a gap."},
    {"overflow", "times", Severity::kWarning,
     "A trace unit made trace faster than its sink took it. Trace fewer CPUs, or less code."},
    {"truncated_buffer", "times", Severity::kWarning,
     "Recording stopped because a buffer was full. Record with a larger AUX buffer."},
    {"wrapped_buffer", "times", Severity::kWarning,
     "A buffer wrapped and its oldest trace was overwritten. Record with a larger AUX buffer."},
    {"buffer_switch", "times", Severity::kNote,
     "A TRBE paused for a moment while its driver moved it on. Nothing was overwritten."},
    {"collision", "times", Severity::kWarning,
     "SPE dropped samples because the one before was still in flight, which favours quick code. "
     "Record with a larger interval."},
    {"not_started", "times", Severity::kWarning,
     "Tracing could not start, as when another session has the sink. End that session, and look in "
     "`dmesg`."},
    {"missing_data", "bytes", Severity::kWarning,
     "The kernel announced data that is not in the file. If the file is whole, record with larger "
     "buffers."},
    {"unannounced_data", "bytes", Severity::kWarning,
     "The records that describe part of a buffer are missing. Record with a larger -m."},
    {"lost_records", "records", Severity::kWarning,
     "Records were dropped by the kernel, or are damaged. They may have been mappings. Record with "
     "a larger -m."},
    {"cut_recording", "times", Severity::kWarning,
     "The recording is unfinished or damaged, and was read as far as it goes. Stop the recorder "
     "with Ctrl-C, and copy the file whole."},
    {"unknown_source", "bytes", Severity::kNote,
     "The trace came from a source that the recording does not describe as a CPU's trace unit."},
    {"bad_packet", "times", Severity::kWarning,
     "The trace is damaged, and was skipped up to the next sync point. Record again."},
    {"bad_sample", "bytes", Severity::kWarning,
     "SPE records are damaged or cut short, and were skipped. A few are normal where a buffer "
     "filled or wrapped. If there are many, record again."},
    {"unmapped", "paths", Severity::kWarning,
     "Code ran where the recording has no mapping. Start the program under the recorder; in a "
     "snapshot, add a memory image; for bare trace, give --elf FILE@ADDRESS."},
    {"hidden_kernel", "paths", Severity::kWarning,
     "The kernel's addresses were hidden from the recorder. Run `sysctl kernel.kptr_restrict=0` "
     "and record again as root."},
    {"no_file", "paths", Severity::kNote,
     "Code ran that is in no file, such as a JIT compiler's. It cannot be profiled."},
    {"ambiguous", "paths", Severity::kWarning,
     "Two binaries were at the address while the buffer filled. Flush more often. Timestamps "
     "settle it only with Linux perf, where `etmprof doctor` finds them on the kernel's clock."},
    {"ambiguous_sample", "paths", Severity::kWarning,
     "Two binaries were at an SPE sample's address, and nothing tells which one ran. Record with "
     "ts_enable=1 and switch events, or see `threads` in `etmprof doctor --source spe`."},
    {"missing_binary", "paths", Severity::kWarning,
     "The binary was not found. Add its folder with --symdir."},
    {"needs_binary", "paths", Severity::kWarning,
     "This kind of trace (return stack, source addresses, speculation, ETMv3, PTM) cannot be "
     "stored for later. "
     "Decode the recording again with every binary under --symdir."},
    {"unknown_return", "paths", Severity::kWarning,
     "The return stack implied a target, but the call was in code that is not at hand. Add every "
     "binary with --symdir, also those that --binary leaves out."},
    {"left_code", "paths", Severity::kWarning,
     "A direct branch led to code that is not at hand, and the rest of the path was not followed. "
     "For a module, add vmlinux and the other modules with --symdir."},
    {"misfit", "paths", Severity::kWarning,
     "What was recorded does not fit the code. Use the very binary that ran; for a kernel with "
     "kprobes or live patches, record with --kcore."},
    {"undecided_patch", "paths", Severity::kNote,
     "The path fits the kernel both with and without some patch, and only what is certain was "
     "counted. Less is lost if each recording is decoded with the binaries under --symdir."},
    {"broken_run", "ranges", Severity::kNote,
     "Two neighbours in a branch stack have no straight run between them, as after an interrupt."},
    {"untraced_branches", "instructions", Severity::kWarning,
     "Q elements give a number of instructions but not their path. Record without them."},
    {"outdated_opencsd", "times", Severity::kWarning,
     "The trace has instructions, packets or speculation that the installed OpenCSD can misread. "
     "Build etmprof with OpenCSD 1.8.0 or later."},
    {"trimmed", "instructions", Severity::kNote,
     "Cold code was dropped by --trim, and now looks as if it never ran."},
    {"trimmed_paths", "paths", Severity::kNote,
     "Rare paths were dropped by --trim. Less is lost if they are resolved first, with --symdir."},
});
static_assert(kLosses.size() == static_cast<size_t>(Loss::kTrimmedPaths) + 1);

struct Losses {
  std::array<uint64_t, kLosses.size()> counts{};

  uint64_t operator[](Loss cause) const { return counts[static_cast<size_t>(cause)]; }
  void Add(Loss cause, uint64_t count = 1) { AddTo(counts[static_cast<size_t>(cause)], count); }
  void Add(const Losses& other) {
    for (size_t i = 0; i < counts.size(); ++i) AddTo(counts[i], other.counts[i]);
  }

  // How many paths were lost whole.
  uint64_t Paths() const {
    uint64_t paths = 0;
    for (size_t i = 0; i < counts.size(); ++i) {
      const bool is_partial = Loss(i) == Loss::kLeftCode || Loss(i) == Loss::kUndecidedPatch;
      if (kLosses[i].unit == "paths" && !is_partial) AddTo(paths, counts[i]);
    }
    return paths;
  }

  // The causes that occurred, in the table's order.
  std::vector<std::pair<LossInfo, uint64_t>> Rows() const {
    std::vector<std::pair<LossInfo, uint64_t>> rows;
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i]) rows.emplace_back(kLosses[i], counts[i]);
    }
    return rows;
  }

  // The one to blame when nothing is left: the last of the gravest. There must be one.
  std::pair<LossInfo, uint64_t> MainCause() const {
    auto rows = Rows();
    std::ranges::stable_partition(
        rows, [](const auto& row) { return row.first.severity == Severity::kNote; });
    return rows.back();
  }

  bool operator==(const Losses&) const = default;
};

}  // namespace etmprof
