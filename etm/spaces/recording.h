// What a reader of any container hands to the decoder.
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
#include "etm/packets/trace_unit.h"
#include "etm/spaces/address_spaces.h"
#include "etm/spaces/traced_binary.h"
#include "io/bytes.h"

namespace etmprof {

// Turns the trace's timestamps into the time of the records.
struct TraceClock {
  uint64_t shift = 0, multiplier = 0, zero = 0;
  uint64_t base_cycles = 0, mask = UINT64_MAX;  // For a counter narrower than 64 bits.

  uint64_t Nanoseconds(uint64_t timestamp) const {
    const __uint128_t cycles = base_cycles + ((timestamp - base_cycles) & mask);
    return zero + static_cast<uint64_t>(cycles * multiplier >> shift % 64);
  }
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
  SharedBytes bytes;
  bool is_framed = true;
  std::shared_ptr<const TraceSources> sources;  // Exactly one, unless it is framed.
  TimeWindow window;                            // When its trace may have been made.
  // Whose trace it is, if neither the trace nor the schedule says. Per-thread buffers are sure.
  uint32_t thread = 0;
  bool is_per_thread = false;
  std::optional<TraceClock> clock;
};

// A reader fills in the binaries and the address spaces, and submits each chunk once it has
// reported all that happened before the chunk's end.
class Recording {
 public:
  Recording(
      CodeSource code_source, std::function<void(Chunk)> submit,
      std::function<void()> await = [] {})
      : code_source_(std::move(code_source)),
        submit_(std::move(submit)),
        await_(std::move(await)) {}

  AddressSpaces spaces;
  BranchList counts;                    // The ledger, and what needs no decoding.
  std::vector<TimeWindow> lost_chunks;  // When trace was made that the input lacks.
  CopiedText kernel_copy;
  Opening opening;

  bool weighs_samples = true;  // By their period. Otherwise each counts once, as in simpleperf.
  // The APK that surely is the one at a recorded path, or null.
  std::function<const Apk*(const std::string& path)> find_apk = [](const std::string&) {
    return nullptr;
  };
  std::function<void(const std::string&)> on_warning = [](const auto&) {};
  // Is told of a part of the input that cannot be used, and throws if the rest must not be.
  std::function<void(const std::string& problem)> on_bad_part = [](const auto&) {};
  // Is told of each file that is read besides the input itself.
  std::function<void(const std::filesystem::path&)> on_read = [](const auto&) {};

  void Submit(Chunk chunk) {
    AddTo(counts.ledger.trace_bytes, chunk.bytes.view.size());
    submit_(std::move(chunk));
    has_submitted_ = true;
  }

  // Returns once the chunks so far are decoded. Without this, whether they saw what is reported
  // next would depend on timing.
  void AwaitChunks() {
    if (std::exchange(has_submitted_, false)) await_();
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

  // Safe while chunks are decoded only because new binaries wait for AwaitChunks().
  bool HasKernelCode(const SectionFilter& wanted) const {
    return std::ranges::any_of(kernel_code_,
                               [&](const TracedBinary* binary) { return wanted(binary->label()); });
  }

 private:
  const CodeSource code_source_;
  const std::function<void(Chunk)> submit_;
  const std::function<void()> await_;
  bool has_submitted_ = false;
  std::deque<TracedBinary> binaries_;
  std::vector<const TracedBinary*> kernel_code_;
  std::map<SectionLabel, const TracedBinary*> by_label_;
};

}  // namespace etmprof
