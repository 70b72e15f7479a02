// What a reader of any container hands to the decoders.
#pragma once

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <vector>

#include "binary/kernel/copied_text.h"
#include "binary/symdir_index.h"
#include "branchlist/opening.h"
#include "io/bytes.h"
#include "recording/address_spaces.h"
#include "recording/coresight/trace_unit.h"
#include "recording/traced_binary.h"

namespace etmprof {

// Turns the trace's timestamps into the time of the records.
struct TraceClock {
  uint64_t shift = 0, multiplier = 0, zero = 0;
  uint64_t base_cycles = 0, mask = UINT64_MAX;  // For a counter narrower than 64 bits.
  uint64_t start = 0;  // When tracing began, in nanoseconds, if that is known.

  uint64_t Nanoseconds(uint64_t timestamp) const {
    const __uint128_t cycles = base_cycles + ((timestamp - base_cycles) & mask);
    return zero + static_cast<uint64_t>(cycles * multiplier >> shift % 64);
  }
  // In nanoseconds, rounded up.
  uint64_t Tick() const { return ((multiplier - 1) >> shift % 64) + 1; }
};

// Where one stream of packets came from.
struct TraceSource {
  TraceUnit unit;
  uint32_t cpu = 0;
  // Set where the source sees one address space whatever its context says, as in a snapshot.
  std::optional<uint32_t> fixed_thread;
  Time not_before;  // It made no trace earlier.
};

using TraceSources = std::map<size_t, TraceSource>;  // By trace ID.

// One unbroken stretch of a trace buffer.
struct Chunk {
  enum class Kind {
    kCoreSightFrames,  // The packets of several trace units, interleaved by a formatter.
    kCoreSightRaw,     // Those of one.
    kSpe,              // Records of sampled operations.
  };
  static Kind CoreSight(bool is_framed) {
    return is_framed ? Kind::kCoreSightFrames : Kind::kCoreSightRaw;
  }
  bool is_framed() const { return kind == Kind::kCoreSightFrames; }

  // Those that may have run on the source during a part of the window. `named` is the one that the
  // packets name, or 0.
  std::vector<uint32_t> Threads(const AddressSpaces& spaces, const TraceSource& source,
                                uint32_t named, TimeWindow part) const {
    if (source.fixed_thread) return {*source.fixed_thread};
    if (named) return {named};
    if (is_per_thread) return {thread};
    if (may_be_any_thread) return spaces.AllThreads();
    std::vector<uint32_t> tids = spaces.ThreadsOn(source.cpu, part);
    // SPE is often recorded without switches, and then only the one that ended the chunk is sure.
    if (tids.empty() || (kind == Kind::kSpe && part == window)) tids.push_back(thread);
    return tids;
  }

  SharedBytes bytes;
  Kind kind = Kind::kCoreSightFrames;
  std::shared_ptr<const TraceSources> sources;  // Exactly one, unless it is framed.
  TimeWindow window;                            // When its trace may have been made.
  // Whose trace it is, if neither the trace nor the schedule says. Per-thread buffers are sure.
  uint32_t thread = 0;
  bool is_per_thread = false;
  bool may_be_any_thread = false;  // All that ran on a CPU, with no record of its switches.
  std::optional<TraceClock> clock;
  uint64_t interval = 0;  // Of SPE: how many operations a record stands for. 0 if it is not known.
};

// What takes the chunks of one kind.
struct ChunkSink {
  std::function<void(Chunk)> submit;
  std::function<void()> await = [] {};  // Returns once those so far are decoded.
  // Whether bytes are of its kind, for a buffer whose own record is lost.
  std::function<bool(Bytes)> recognises = [](Bytes) { return false; };
};

// A reader fills in the binaries and the address spaces, and submits each chunk once it has
// reported all that happened before the chunk's end.
class Recording {
 public:
  explicit Recording(CodeSource code_source) : code_source_(std::move(code_source)) {}

  AddressSpaces spaces;
  BranchList counts;                    // The totals, and what needs no decoding.
  std::vector<TimeWindow> lost_chunks;  // When trace was made that the input lacks.
  CopiedText kernel_copy;
  Opening opening;
  bool is_emulated = false;

  bool weighs_samples = true;  // By their period. Otherwise each counts once, as in simpleperf.
  // The APK that surely is the one at a recorded path, or null.
  std::function<const Apk*(const std::string& path)> find_apk = [](const std::string&) {
    return nullptr;
  };
  // The binary's file, or null.
  std::function<const ElfFile*(const SectionLabel&)> find_file = [](const SectionLabel&) {
    return nullptr;
  };
  std::function<void(const std::string&)> on_warning = [](const auto&) {};
  // Is told of a part of the input that cannot be used, and throws if the rest must not be.
  std::function<void(const std::string& problem)> on_bad_part = [](const auto&) {};
  // Is told of each file that is read besides the input itself.
  std::function<void(const std::filesystem::path&)> on_read = [](const auto&) {};

  // Each decoder asks for its kinds, before the container is read.
  void HandOut(Chunk::Kind kind, ChunkSink sink) { sinks_[kind] = std::move(sink); }
  bool LooksLike(Chunk::Kind kind, Bytes bytes) const { return sinks_.at(kind).recognises(bytes); }

  void Submit(Chunk chunk) {
    AddTo(counts.totals.trace_bytes, chunk.bytes.view.size());
    const ChunkSink& sink = sinks_.at(chunk.kind);
    sink.submit(std::move(chunk));
    has_submitted_ = true;
  }

  // Returns once the chunks so far are decoded. Without this, whether they saw what is reported
  // next would depend on timing.
  void AwaitChunks() {
    if (!std::exchange(has_submitted_, false)) return;
    for (const auto& entry : sinks_) entry.second.await();
  }

  // `source` is for code that the recording itself carries.
  const TracedBinary& BinaryFor(const SectionLabel& label, const CodeSource& source = nullptr) {
    const TracedBinary*& binary = by_label_[label];
    if (!binary) {
      RequireFewBinaries(binaries_.size() + 1);
      binary = &binaries_.emplace_back(binaries_.size(), label, source ? source : code_source_);
      if (label.role != Role::kUser) kernel_code_.push_back(binary);
    }
    return *binary;
  }

  // The paths of the kernel and its modules run into each other, so all are kept if one is wanted.
  // Safe while chunks are decoded only because new binaries wait for AwaitChunks().
  bool IsNeeded(const SectionLabel& label, const SectionFilter& wanted) const {
    return wanted(label) || (label.role != Role::kUser &&
                             std::ranges::any_of(kernel_code_, [&](const TracedBinary* code) {
                               return wanted(code->label());
                             }));
  }

  // Once every decoder has finished.
  BranchList TakeCounts(const SectionFilter& wanted) {
    counts.RemoveIf([&](const Section& section) { return !IsNeeded(section.label, wanted); });
    counts.CountAsOneRecording();
    for (Section& section : counts.sections()) section.is_emulated = is_emulated;
    return std::move(counts);
  }

 private:
  const CodeSource code_source_;
  std::map<Chunk::Kind, ChunkSink> sinks_;
  bool has_submitted_ = false;
  std::deque<TracedBinary> binaries_;
  std::vector<const TracedBinary*> kernel_code_;
  std::map<SectionLabel, const TracedBinary*> by_label_;
};

}  // namespace etmprof
